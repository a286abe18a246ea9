fn main() -> std::process::ExitCode {
    iptag_guard::run()
}
