//! Against `logger` and rsyslog.

use rustix::process::Signal;
use serde_json::Value;

use super::{address_of, console, source};
use crate::{
    client::certificate,
    pipelines::{lines, numbers},
    reloads::reload,
    support::{Process, Scratch},
};

fn events(stdout: &str) -> Vec<Value> {
    stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[tokio::test]
#[ignore = "needs util-linux's logger"]
async fn logger_is_understood_in_every_mode_and_format() {
    let formats = ["--rfc3164", "--rfc5424 --msgid ID --sd-id zoo@1 --sd-param tiger=\"hungry\""];
    let modes = [
        ("tcp", "--tcp"),
        ("tcp", "--tcp --octet-count"),
        ("udp", "--udp"),
        ("unix", "--tcp"),
        ("unix_datagram", "--udp"),
    ];
    for (mode, transport) in modes {
        let scratch = Scratch::new(&(source("syslog", mode, "") + &console("json")));
        let mut process = scratch.start();
        process.logs("listening on").await;
        let place = match mode {
            "tcp" | "udp" => {
                format!("--server 127.0.0.1 --port {}", address_of(&mut process).await.port())
            }
            _ => "--socket in.sock".into(),
        };
        for (format, number) in formats.iter().zip(1..) {
            let words =
                format!("{place} {transport} {format} --id=7 -t shop -p local3.err héllo{number}");
            let mut logger =
                scratch.command("/usr/bin/logger", &words.split(' ').collect::<Vec<_>>());
            Process::spawn(&mut logger).finish().await.assert(0, &[]);
            process.prints(&format!("héllo{number}")).await;
        }
        let events = events(&process.stop(Signal::TERM).await.assert(0, &[]).stdout);
        for (event, message) in events.iter().zip(["héllo1", "héllo2"]) {
            let texts = ["appname", "facility", "severity", "message"].map(|name| &event[name]);
            assert_eq!(texts, ["shop", "local3", "err", message], "{mode} {transport}");
            assert_eq!((&event["procid"], &event["host"]), (&7.into(), &event["hostname"]));
        }
        assert_eq!([&events[1]["msgid"], &events[1]["zoo@1"]["tiger"]], ["ID", "hungry"]);
    }
}

#[tokio::test]
#[ignore = "needs rsyslog with its GnuTLS driver"]
async fn rsyslog_forwards_a_file_whole_through_a_reload() {
    let tls = "tls = { enabled = true, crt_file = 'server.pem' }";
    let secure = "StreamDriver='gtls' StreamDriverMode='1' StreamDriverAuthMode='x509/name' StreamDriverPermittedPeers='localhost'";
    for (mode, own, theirs, count) in [
        ("tcp", "", "template='RSYSLOG_TraditionalForwardFormat'".to_owned(), 5000),
        (
            "tcp",
            tls,
            format!(
                "template='RSYSLOG_SyslogProtocol23Format' TCP_Framing='octet-counted' {secure}"
            ),
            5000,
        ),
        ("udp", "", "template='RSYSLOG_ForwardFormat'".to_owned(), 50),
    ] {
        let config = |more| source("syslog", mode, &format!("{own}\n{more}")) + &console("json");
        let scratch = Scratch::new(&config(""));
        scratch.write("authority.pem", certificate(&scratch, "server").cert.pem());
        let mut process = scratch.start();
        let (port, here) = (address_of(&mut process).await.port(), scratch.path(""));
        let here = here.display();
        let rules = format!(
            "global(workDirectory='{here}' localHostname='relay' defaultNetstreamDriverCAFile='{here}/authority.pem')
            module(load='imfile')
            input(type='imfile' file='{here}/app.log' tag='app:' severity='warning')
            if $programname == 'app' then action(type='omfwd' target='127.0.0.1' port='{port}' protocol='{mode}' {theirs})"
        );
        scratch.write("rsyslog.conf", rules.replace('\'', "\"") + "\n");
        scratch.write("app.log", lines(0..count));
        let arguments = ["-n", "-iNONE", "-f", &format!("{here}/rsyslog.conf")];
        let _rsyslog = Process::spawn(&mut scratch.command("/usr/sbin/rsyslogd", &arguments));
        process.prints(&format!("\"message\":\"{}\"", count - 1)).await;
        scratch.append("app.log", lines(count..2 * count));
        reload(&mut process, &scratch, &config("max_length = 999"), 1).await;
        scratch.append("app.log", lines(2 * count..3 * count));
        process.prints(&format!("\"message\":\"{}\"", 3 * count - 1)).await;

        let events = events(&process.stop(Signal::TERM).await.assert(0, &[]).stdout);
        let messages: Vec<_> =
            events.iter().map(|event| event["message"].as_str().unwrap()).collect();
        assert_eq!(messages, numbers(0..3 * count));
        let texts = ["appname", "host", "severity", "source_ip"].map(|name| &events[0][name]);
        assert_eq!(texts, ["app", "relay", "warning", "127.0.0.1"]);
    }
}
