fn main() -> std::process::ExitCode {
    hpd::main()
}
