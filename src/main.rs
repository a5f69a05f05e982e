/// Unlike glibc's allocator, this one gives the memory of a large submission back to the system.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    swittest::main()
}
