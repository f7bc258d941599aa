//! A test that has root can put the store on a small disk of its own.

use std::{fs, io::Write, process::Command};

use super::*;

pub struct Tmpfs<'a>(&'a World);

impl<'a> Tmpfs<'a> {
    pub fn under(w: &'a World) -> Self {
        Self::sized(w, "2m")
    }

    pub fn sized(w: &'a World, size: &str) -> Self {
        Self::with_options(w, &format!("size={size}"))
    }

    pub fn with_options(w: &'a World, options: &str) -> Self {
        fs::create_dir(&w.store).unwrap();
        let options = format!("{options},mode=700");
        Ran::from(
            Command::new("mount").args(["-t", "tmpfs", "-o", &options, "none"]).arg(&w.store),
        )
        .ok();
        Self(w)
    }

    pub fn fill(&self) {
        let ballast =
            fs::File::options().create(true).append(true).open(self.0.store.join("ballast"));
        assert!(ballast.unwrap().write_all(&vec![1; 3 * MIB]).is_err());
    }

    pub fn free(&self) {
        fs::remove_file(self.0.store.join("ballast")).unwrap();
    }

    /// The share of the blocks, and of the inodes, that is free.
    pub fn free_shares(&self) -> [f64; 2] {
        let disk = rustix::fs::statvfs(&self.0.store).unwrap();
        [disk.f_bavail as f64 / disk.f_blocks as f64, disk.f_favail as f64 / disk.f_files as f64]
    }
}

impl Drop for Tmpfs<'_> {
    fn drop(&mut self) {
        self.0.kill();
        Ran::from(Command::new("umount").arg(&self.0.store));
    }
}
