//! All that differs between an emulated board and a desktop: a console, a meter, and how a program
//! starts and ends. A port to real hardware replaces this module.

#[cfg(target_os = "none")]
mod emulated;
#[cfg(target_os = "none")]
pub use emulated::*;

#[cfg(not(target_os = "none"))]
mod desktop;
#[cfg(not(target_os = "none"))]
pub use desktop::*;

/// Makes a function that returns `Result<(), Status>` the program.
#[macro_export]
macro_rules! program {
    ($run:ident) => {
        #[cfg_attr(target_os = "none", $crate::board::entry)]
        fn main() -> ! {
            $crate::board::start();
            $crate::board::exit(match $run() {
                Ok(()) => 0,
                Err($crate::agent::Status(status)) => {
                    $crate::console::write_number("error ", status.into());
                    1
                }
            })
        }
    };
}
