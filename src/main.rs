fn main() -> std::process::ExitCode {
    swittest::main()
}
