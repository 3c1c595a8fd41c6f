//! A real nginx's access log, rotated by the real logrotate.

mod outside {
    use std::{net::TcpListener, time::Duration};

    use rustix::process::Signal;
    use tokio::{
        io::{AsyncReadExt, AsyncWriteExt},
        net::TcpStream,
    };

    use crate::{
        pipelines::emulator,
        support::{Process, Scratch, published, pubsub_sink},
    };

    const ROTATIONS: usize = 8;
    const REQUESTS_PER_ROTATION: usize = 200;

    /// Rotates by `rules`, and restarts the program half way. With `is_busy`, requests go on while
    /// logrotate runs, which `copytruncate` would itself lose lines to.
    async fn rotates(rules: &str, is_busy: bool) {
        let emulator = emulator().await;
        let sink = pubsub_sink(&emulator, "logs", "encoding.codec = 'text'\nordering_key = 'all'");
        let scratch = Scratch::new(&format!(
            "[sources.logs]\ntype = 'file'\ninclude = ['access.log*']\n{sink}"
        ));
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let root = scratch.path("").display().to_string();
        let scratches = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|kind| format!("{kind}_temp_path .;"));
        scratch.write(
            "nginx.conf",
            format!(
            "daemon off; master_process off; pid nginx.pid; error_log stderr notice; events {{}}
            http {{ {} log_format uri $request_uri; access_log access.log uri;
            server {{ listen {address}; return 204; }} }}", scratches.concat()),
        );
        scratch.write(
            "rotate.conf",
            format!("{root}access.log {{\nrotate 100\n{rules}\n}}\n").replace("ROOT", &root),
        );
        let command = |program, args: &[&str]| {
            let mut command = scratch.command(program, args);
            Process::spawn(command.env("PATH", "/usr/sbin:/usr/bin:/sbin:/bin"))
        };
        let mut nginx = command("nginx", &["-p", &root, "-e", "stderr", "-c", "nginx.conf"]);
        nginx.logs("getrlimit").await;

        let (mut process, mut sent) = (scratch.start(), Vec::new());
        let mut pace = tokio::time::interval(Duration::from_millis(2));
        let mut request = async |count| {
            for _ in 0..count {
                pace.tick().await;
                let (uri, mut stream) =
                    (format!("/{}", sent.len()), TcpStream::connect(address).await.unwrap());
                stream.write_all(format!("GET {uri} HTTP/1.0\r\n\r\n").as_bytes()).await.unwrap();
                // It closes the connection after it has logged.
                stream.read_to_end(&mut Vec::new()).await.unwrap();
                sent.push(uri);
            }
        };
        for rotation in 0..ROTATIONS {
            request(REQUESTS_PER_ROTATION).await;
            let logrotate = command("logrotate", &["--force", "--state", "state", "rotate.conf"]);
            request(if is_busy { REQUESTS_PER_ROTATION } else { 0 }).await;
            logrotate.exit().await.assert(0, &[]);
            if rotation == ROTATIONS / 2 {
                process.stop(Signal::TERM).await.assert(0, &[]);
                process = scratch.start();
            }
        }
        request(1).await;
        emulator.wait_for(|counters| counters.messages >= sent.len() as u64).await.unwrap();
        let ended = process.stop(Signal::TERM).await;
        assert!(!ended.assert(0, &[]).stderr.contains("ERROR"), "{}", ended.stderr);
        assert!(published(&emulator) == sent);
    }

    #[tokio::test]
    #[ignore = "needs nginx and logrotate"]
    async fn renaming_and_compressing_gives_each_request_once_and_in_order() {
        let reopen = "postrotate\nkill -USR1 $(cat ROOTnginx.pid)\nendscript";
        rotates(&format!("create\ncompress\ndelaycompress\n{reopen}"), true).await;
    }

    #[tokio::test]
    #[ignore = "needs nginx and logrotate"]
    async fn copying_truncating_and_compressing_gives_each_request_once_and_in_order() {
        rotates("copytruncate\ncompress", false).await;
    }
}
