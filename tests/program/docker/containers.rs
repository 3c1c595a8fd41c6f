//! Containers on the real Docker engine, made from an image of their own and removed when dropped.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    path::Path,
    process::Command,
};

pub const ENGINE: &str = "unix:///var/run/docker.sock";

pub struct Containers {
    /// The name of the image, the key of the label, and what each container's name begins with.
    pub label: String,
}

/// The label of the containers of whoever has this temporary directory.
pub fn label(directory: &Path) -> String {
    let mut hasher = DefaultHasher::new();
    directory.hash(&mut hasher);
    format!("vector-gcp-test-{:016x}", hasher.finish())
}

fn output(command: &mut Command) -> String {
    let output = command.env("DOCKER_HOST", ENGINE).output().expect("the command should start");
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim_end().into()
}

impl Containers {
    /// The image holds only `/bin/busybox`, which must be linked statically.
    pub fn new(directory: &Path) -> Self {
        let containers = Self { label: label(directory) };
        let import = r#"tar -C /bin -ch busybox | docker import - "$0""#;
        output(Command::new("sh").args(["-c", import, &containers.label]));
        containers
    }

    pub fn name(&self, name: &str) -> String {
        format!("{}-{name}", self.label)
    }

    /// Starts a shell script, and returns the container's id.
    pub fn run(&self, name: &str, options: &[&str], script: &str) -> String {
        let mut command = Command::new("docker");
        command.args(["run", "--detach", "--pull=never", "--network=none", "--label", &self.label]);
        command.args(["--name", &self.name(name)]).args(options).arg(&self.label);
        output(command.args(["/busybox", "sh", "-c", script]))
    }

    /// Runs a command such as `start` or `wait` on one of them.
    pub fn tell(&self, words: &[&str], name: &str) -> String {
        output(Command::new("docker").args(words).arg(self.name(name)))
    }
}

impl Drop for Containers {
    fn drop(&mut self) {
        let remove =
            r#"docker ps -aq --filter "label=$0" | xargs -r docker rm -f; docker rmi "$0""#;
        Command::new("sh")
            .args(["-c", remove, &self.label])
            .env("DOCKER_HOST", ENGINE)
            .output()
            .ok();
    }
}
