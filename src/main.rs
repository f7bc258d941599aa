fn main() -> std::process::ExitCode {
    crab_mangrove_network::run()
}
