//! What works with kubectl works here, or fails at once with its cause.

use std::{
    ffi::OsStr,
    net::SocketAddr,
    os::unix::fs::PermissionsExt,
    process::Command,
    sync::mpsc::{Sender, channel},
};

use base64::prelude::*;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional},
    net::TcpStream,
};

use crate::{
    scenario::*,
    support::{
        faults::closed_url,
        plane::{
            API_HOST_NAME, PlaneOptions,
            accounts::PRIVILEGED,
            kubeconfig,
            process::{Process, Scratch},
            tools::{cluster_tool, cluster_tools, free_port},
        },
        product::Sweep,
        tcp_server::TcpServer,
    },
};

const PLAN: &str = "apiVersion: upgrade-sweep/v1
phases: [{resource: configmaps, namespaces: [default], names: [old]}]";

/// A kubeconfig with these keys added to its cluster, and this user.
fn config(cluster: &Cluster, server: Value, user: Value) -> Value {
    let mut config = kubeconfig(&cluster.plane().url(), &cluster.plane().authority, "");
    for (key, value) in server.as_object().unwrap() {
        config["clusters"][0]["cluster"][key] = value.clone();
    }
    config["users"][0]["user"] = user;
    config
}

fn token(cluster: &Cluster) -> String {
    cluster.plane().accounts.next_privileged().token
}

fn sweep(cluster: &Cluster, paths: impl AsRef<OsStr>) -> Sweep<'_> {
    cluster.sweep().env("KUBECONFIG", paths).plan(PLAN)
}

#[track_caller]
fn assert_kubectl_works(cluster: &Cluster, paths: &OsStr) {
    let kubectl = sweep(cluster, paths).program(cluster_tools().join("kubectl"));
    kubectl.arg("get").arg("--raw=/api/v1/configmaps").run().assert_exit(0);
}

#[track_caller]
fn assert_sweeps(cluster: &Cluster, sweep: Sweep) {
    let old = cluster.create(config_map("default", "old"));
    sweep.run().assert_outcome("clean");
    assert!(!cluster.exists(&old));
}

#[track_caller]
fn assert_both_work(cluster: &Cluster, paths: impl AsRef<OsStr>) {
    assert_kubectl_works(cluster, paths.as_ref());
    assert_sweeps(cluster, sweep(cluster, paths));
}

#[track_caller]
fn assert_fails_at_once(cluster: &Cluster, paths: impl AsRef<OsStr>, cause: &str) -> Outcome {
    let run = sweep(cluster, paths).env("SWEEP_TIMEOUT", "20s").run();
    run.assert_outcome("failed").assert_says(cause);
    assert!(!run.stderr.contains("trying again"), "{run}");
    run
}

#[test]
fn a_list_may_hold_missing_empty_and_blank_files() {
    let (cluster, folder) = (Cluster::lease(), Scratch::new());
    let blank = "apiVersion: v1\nkind: Config\nclusters: null\ncontexts: null\nusers: null\n\
                 current-context: \"\"\npreferences: {}\n";
    let right = config(&cluster, json!({}), json!({"token": token(&cluster)}));
    let later = config(&cluster, json!({"server": closed_url()}), json!({}));
    let paths = [
        "".into(),
        folder.join("missing"),
        folder.write("empty", ""),
        folder.write("blank", blank),
        folder.write("right", right.to_string()),
        folder.write("later", later.to_string()),
        "".into(),
    ];

    assert_both_work(&cluster, std::env::join_paths(paths).unwrap());
}

#[test]
fn the_home_folder_has_the_kubeconfig_if_none_is_named() {
    let (cluster, home) = (Cluster::lease(), Scratch::new());
    std::fs::create_dir(home.join(".kube")).unwrap();
    let config = config(&cluster, json!({}), json!({"token": token(&cluster)}));
    home.write(".kube/config", config.to_string());

    assert_sweeps(&cluster, sweep(&cluster, "").env("HOME", home.path()));
    let misspelt = sweep(&cluster, "one:two").env("HOME", home.path()).run();
    misspelt.assert_outcome("failed").assert_says("KUBECONFIG=one:two: no such file");
}

#[test]
fn empty_values_relative_paths_and_line_breaks_are_read_as_kubectl_reads_them() {
    let (cluster, folder) = (Cluster::lease(), Scratch::new());
    let (token, authority) = (token(&cluster), &cluster.plane().authority.certificate);
    folder.write("token", format!("{token}\r\n"));
    folder.write("ca.crt", format!("# Ours\n{authority}"));
    let mut wrapped = BASE64_STANDARD.encode(authority) + "\n";
    wrapped.insert(76, '\n');
    let empty_user = json!({
        "tokenFile": "token", "token": "", "username": "", "password": "", "as": "", "exec": null,
        "client-certificate": "", "client-certificate-data": "", "client-key": "", "client-key-data": "",
    });

    for (server, user) in [
        (json!({"certificate-authority-data": "", "certificate-authority": "ca.crt"}), empty_user),
        (
            json!({"certificate-authority-data": wrapped, "tls-server-name": "", "proxy-url": ""}),
            json!({"token": format!("{token} "), "tokenFile": ""}),
        ),
    ] {
        let mut config = config(&cluster, server, user);
        config["contexts"][0]["context"]["namespace"] = json!("");
        assert_both_work(&cluster, folder.write("config", config.to_string()));
    }
    let backups = cluster.backups();
    assert!(
        backups.len() == 2
            && backups.iter().all(|backup| backup["metadata"]["namespace"] == "default")
    );
}

#[test]
fn a_credential_plugin_is_told_of_the_cluster_and_may_give_a_token_or_a_certificate() {
    let (cluster, folder) = (Cluster::lease(), Scratch::new());
    let script = "#!/bin/sh\ncase $KUBERNETES_EXEC_INFO in *\"$1\"*) printf %s \"$REPLY\" ;; esac";
    std::fs::set_permissions(folder.write("plugin", script), PermissionsExt::from_mode(0o755))
        .unwrap();
    let identity = cluster.plane().authority.client("plugin", PRIVILEGED);

    for status in [
        json!({"token": token(&cluster)}),
        json!({"clientCertificateData": identity.certificate, "clientKeyData": identity.key}),
    ] {
        let version = "client.authentication.k8s.io/v1";
        let reply = json!({"apiVersion": version, "kind": "ExecCredential", "status": status});
        let exec = json!({
            "apiVersion": version, "command": "./plugin", "args": [cluster.plane().url()],
            "env": [{"name": "REPLY", "value": reply.to_string()}],
            "provideClusterInfo": true, "interactiveMode": "Never",
        });
        let config = config(&cluster, json!({}), json!({"exec": exec}));
        assert_both_work(&cluster, folder.write("config", config.to_string()));
    }
}

#[test]
fn a_proxy_url_wins_over_the_variables() {
    let (cluster, folder) = (Cluster::lease(), Scratch::new());
    let proxy = cluster.connect_proxy();
    let server = json!({"proxy-url": proxy.url().replace("://", "://me:p%40ss@")});
    let config = config(&cluster, server, json!({"token": token(&cluster)}));
    let run = sweep(&cluster, folder.write("config", config.to_string()));

    assert_sweeps(&cluster, run.env("HTTPS_PROXY", "not a URL").env("NO_PROXY", "*,<local>,/"));
    assert_eq!(proxy.targets()[0], cluster.plane().address.to_string());
}

/// Serves one client of a SOCKS5 proxy whose login is `me` and `pw`.
async fn socks(mut client: TcpStream, plane: SocketAddr) -> std::io::Result<()> {
    let name = API_HOST_NAME.as_bytes();
    let connect = [&[5, 1, 0, 3, name.len() as u8], name, &plane.port().to_be_bytes()].concat();
    for (expected, reply) in [
        (&[5, 1, 2][..], &[5, 2][..]),
        (b"\x01\x02me\x02pw", &[1, 0]),
        (&connect, &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]),
    ] {
        let mut got = vec![0; expected.len()];
        client.read_exact(&mut got).await?;
        assert_eq!(got, expected);
        client.write_all(reply).await?;
    }
    copy_bidirectional(&mut client, &mut TcpStream::connect(plane).await?).await.map(drop)
}

#[test]
fn a_socks_proxy_gets_its_login_and_resolves_the_name() {
    let (cluster, folder) = (Cluster::lease(), Scratch::new());
    let plane = cluster.plane().address;
    let proxy = TcpServer::start(move |client| socks(client, plane));
    let url = format!("socks5://me:pw@{}", proxy.address);
    let server = json!({"server": cluster.url_behind_proxy(), "proxy-url": url});
    let config = config(&cluster, server, json!({"token": token(&cluster)}));

    assert_sweeps(&cluster, sweep(&cluster, folder.write("config", config.to_string())));
}

#[test]
fn kubectl_proxy_is_a_way_round() {
    let (cluster, folder, port) = (Cluster::lease(), Scratch::new(), free_port());
    let mut kubectl = cluster_tool("kubectl");
    kubectl.env("KUBECONFIG", cluster.plane().admin_kubeconfig()).env("HOME", folder.path());
    let _proxy =
        Process::daemon(kubectl.args(["proxy", &format!("--port={port}")]), folder.join("log"));
    wait_until("kubectl listens", || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());
    let server =
        json!({"server": format!("http://127.0.0.1:{port}"), "certificate-authority-data": null});
    let config = config(&cluster, server, json!(null));

    assert_sweeps(&cluster, sweep(&cluster, folder.write("config", config.to_string())));
}

/// Records the head of one request, and refuses the request.
async fn refuse(mut client: TcpStream, heads: Sender<String>) -> std::io::Result<()> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        head.push(client.read_u8().await?);
    }
    heads.send(String::from_utf8(head).unwrap().to_lowercase()).unwrap();
    client.write_all(b"HTTP/1.1 400 Bad Request\r\ncontent-length: 0\r\n\r\n").await
}

#[test]
fn no_credentials_are_sent_over_plain_http() {
    let (cluster, folder) = (Cluster::lease(), Scratch::new());
    let (sender, heads) = channel();
    let server = TcpServer::start(move |client| refuse(client, sender.clone()));
    folder.write("token", "secret");
    let plugin = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "./missing"});

    for user in [
        json!({"token": "secret"}),
        json!({"tokenFile": "token"}),
        json!({"username": "me", "password": "secret"}),
        json!({"exec": plugin}),
    ] {
        let config =
            config(&cluster, json!({"server": format!("http://{}", server.address)}), user);
        assert_fails_at_once(&cluster, folder.write("config", config.to_string()), "400");
        let heads: String = heads.try_iter().collect();
        assert!(heads.starts_with("get /") && !heads.contains("authorization"), "{heads}");
    }
}

#[test]
fn a_ca_together_with_insecure_skip_tls_verify_is_refused() {
    let (cluster, folder) = (Cluster::lease(), Scratch::new());
    let server = json!({"insecure-skip-tls-verify": true});
    let config = config(&cluster, server, json!({"token": token(&cluster)}));

    let path = folder.write("config", config.to_string());
    assert_fails_at_once(&cluster, path, "both a certificate-authority and insecure-skip");
}

#[test]
fn a_token_file_wins_over_a_token_unless_it_cannot_be_read() {
    let (cluster, folder) = (Cluster::lease(), Scratch::new());
    folder.write("token", token(&cluster));

    for user in [
        json!({"tokenFile": "token", "token": "expired"}),
        json!({"tokenFile": "missing", "token": token(&cluster)}),
    ] {
        let config = config(&cluster, json!({}), user);
        assert_both_work(&cluster, folder.write("config", config.to_string()));
    }
}

#[test]
fn a_broken_kubeconfig_is_named_and_its_token_is_not_shown() {
    let (cluster, folder) = (Cluster::lease(), Scratch::new());
    let broken = folder.write("broken", "users:\n- name: a\n  user:\n    token: hidden\n   as: [");
    let run = assert_fails_at_once(&cluster, broken, "broken: ");
    assert!(!run.to_string().contains("hidden"), "{run}");

    folder.write("token", "hidden\nhidden\n");
    for (server, user, cause) in [
        (json!({}), json!({"tokenFile": "token"}), "token: expected one line of text"),
        (json!({}), json!({"tokenFile": "none"}), "none: No such file"),
        (json!({"server": cluster.plane().address}), json!({}), "must start with https://"),
        (json!({"certificate-authority-data": "?"}), json!({}), "authority-data is not base64"),
    ] {
        let path = folder.write("config", config(&cluster, server, user).to_string());
        assert_fails_at_once(&cluster, path, cause);
    }
}

/// A folder with an X.509 v1 CA. rcgen makes neither such certificates nor RSA keys.
struct OpenSsl(Scratch);

const P256: &str = "ecparam -name prime256v1 -genkey";
const P521: &str = "ecparam -name secp521r1 -genkey";

impl OpenSsl {
    fn new() -> Self {
        let openssl = Self(Scratch::new());
        openssl.issue("ca", P256, "");
        openssl
    }

    fn run(&self, args: &str) -> String {
        let mut command = Command::new(plane::tools::utility("openssl"));
        let output = command.args(args.split_whitespace()).current_dir(self.0.path()).output();
        let output = output.unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(output.status.success(), "openssl {args}: {text}");
        text
    }

    /// Writes `<name>.key` and `<name>.crt`, which is v1 unless `options` add an extension.
    fn issue(&self, name: &str, make_key: &str, options: &str) {
        self.run(&make_key.replacen(' ', &format!(" -out {name}.key "), 1));
        let is_v1 = !options.contains("-addext");
        let form = if is_v1 { "v1" } else { "" };
        self.run(&format!(
            "req -new -x509{form} -config /dev/null -subj /CN={name}/O={PRIVILEGED} \
             -key {name}.key -out {name}.crt {options}"
        ));
        assert_eq!(self.run(&format!("x509 -text -in {name}.crt")).contains("Version: 1"), is_v1);
    }
}

#[test]
fn certificates_are_taken_as_far_as_no_check_is_weakened() {
    let openssl = OpenSsl::new();
    let (folder, signed) = (&openssl.0, "-CA ca.crt -CAkey ca.key");
    let mut flags = vec![format!("--client-ca-file={}", folder.join("ca.crt").display())];
    for (name, key, options) in [
        ("signed", P256, signed),
        ("own", P256, ""),
        ("own-ca", P256, "-addext basicConstraints=critical,CA:true"),
        ("p521", P521, signed),
    ] {
        openssl.issue(name, key, &format!("{options} -addext subjectAltName=DNS:{name}.test"));
        let path = folder.join(name).display().to_string();
        flags.push(format!("--tls-sni-cert-key={path}.crt,{path}.key:{name}.test"));
    }
    openssl.issue("pkcs1", "genrsa -traditional 2048", signed);
    openssl.issue("sec1", P256, signed);
    openssl.issue("pkcs8", "genpkey -algorithm ed25519", signed);
    let plane = PlaneOptions { api_server_flags: flags, ..PlaneOptions::default() };
    let cluster =
        Cluster::dedicated_with(Setup { plane, garbage_collector: false, ..Setup::default() });
    let write = |server: Value, certificate: &str, key: &str| {
        let files = json!({"client-certificate": format!("{certificate}.crt"), "client-key": format!("{key}.key")});
        folder.write("config", config(&cluster, server, files).to_string())
    };
    let trusting = |authority: &str, name: &str| {
        let server = json!({
            "certificate-authority-data": null,
            "certificate-authority": format!("{authority}.crt"),
            "tls-server-name": format!("{name}.test"),
        });
        write(server, "sec1", "sec1")
    };
    let assert_only_kubectl_works = |path: std::path::PathBuf, cause| {
        assert_kubectl_works(&cluster, path.as_ref());
        assert_fails_at_once(&cluster, path, cause).assert_says("kubectl proxy");
    };

    for client in ["pkcs1", "sec1", "pkcs8"] {
        assert_both_work(&cluster, write(json!({}), client, client));
    }
    let proxy = cluster.connect_proxy();
    assert_both_work(&cluster, write(json!({"proxy-url": proxy.url()}), "pkcs1", "pkcs1"));
    assert_both_work(&cluster, trusting("ca", "signed"));
    assert_both_work(&cluster, trusting("own", "own"));
    let unchecked = json!({"certificate-authority-data": null, "insecure-skip-tls-verify": true});
    assert_both_work(&cluster, write(unchecked, "sec1", "sec1"));

    assert_only_kubectl_works(trusting("own-ca", "own-ca"), "certificate is that of a CA");
    assert_only_kubectl_works(trusting("signed", "signed"), "not that certificate itself");
    assert_only_kubectl_works(trusting("ca", "p521"), "such as P-521");
    assert_only_kubectl_works(write(json!({}), "p521", "p521"), "client-key is not RSA of");

    assert_fails_at_once(&cluster, write(json!({}), "sec1", "ca"), "is not the key of");
    assert_fails_at_once(&cluster, trusting("own", "signed"), "UnknownIssuer");
    let other_name = write(json!({"tls-server-name": "other.test"}), "sec1", "sec1");
    assert_fails_at_once(&cluster, other_name, "not valid for name").assert_says("kubectl proxy");
}
