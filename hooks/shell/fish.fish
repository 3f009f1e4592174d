# Lets `tabs enter`, `tabs cd` and `tabs leave` change this shell's folder and variables.
function tabs
    if not contains -- enter $argv; and not contains -- leave $argv; and not contains -- cd $argv
        command @TABS@ $argv
        return
    end
    set -l script (mktemp); or return
    command @TABS@ --shell fish --shell-script $script $argv
    set -l code $status
    source $script
    command rm -f $script
    return $code
end
