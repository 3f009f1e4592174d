fn main() -> std::process::ExitCode {
    git_tabs::main()
}
