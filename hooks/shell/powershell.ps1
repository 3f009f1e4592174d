# Lets `tabs enter`, `tabs cd` and `tabs leave` change this shell's folder and variables.
function tabs {
    if ($args -notcontains 'enter' -and $args -notcontains 'leave' -and $args -notcontains 'cd') { & @TABS@ @args; return }
    $file = [System.IO.Path]::GetTempFileName()
    & @TABS@ --shell powershell --shell-script $file @args
    $code = $LASTEXITCODE
    $lines = Get-Content -Raw -Encoding UTF8 -LiteralPath $file
    if ($lines) { Invoke-Expression $lines }
    Remove-Item -LiteralPath $file
    $global:LASTEXITCODE = $code
}
