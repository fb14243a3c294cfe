//! Plays a client against the service, before and after a restart.

use std::path::Path;
use std::thread;
use std::time::Duration;

use postroom::BoxError;
use serde_json::json;

use crate::service::Service;

const CONFIRM_WITHIN: Duration = Duration::from_secs(1);

pub(crate) async fn play() -> Result<(), BoxError> {
    let dir = tempfile::tempdir()?;
    run(dir.path(), |client| {
        println!("Ada pays, and retries. It counts once.");
        client.pay(1, "ada", 1250)?;
        client.pay(1, "ada", 1250)?;
        println!("\nShe confirms. Bob pays, and does not.");
        client.confirm("ada")?;
        client.pay(2, "bob", 9900)
    })
    .await?;
    println!("\nThe service has suspended, and starts again from its folder.");
    run(dir.path(), |client| {
        println!(
            "\nIt still knows Ada's payment, so it is not fooled by a retry or by a reused id."
        );
        client.pay(1, "ada", 1250)?;
        client.pay(1, "ada", 5)?;
        println!("\nBob's timer has survived too.");
        thread::sleep(CONFIRM_WITHIN);
        client.show("bob")
    })
    .await
}

/// Serves until `script` has run.
async fn run(dir: &Path, script: fn(&Client) -> Result<(), BoxError>) -> Result<(), BoxError> {
    let service = Service::start("payments", dir, 0, CONFIRM_WITHIN).await?;
    let agent =
        ureq::config::Config::builder().proxy(None).http_status_as_error(false).build().into();
    let client = Client { agent, url: service.url() };
    let mut played = Ok(Ok(()));
    service
        .serve_until(async { played = tokio::task::spawn_blocking(move || script(&client)).await })
        .await?;
    played?
}

struct Client {
    agent: ureq::Agent,
    url: String,
}

impl Client {
    fn pay(&self, id: u64, card: &str, cents: u32) -> Result<(), BoxError> {
        let body = json!({ "id": id, "card": card, "cents": cents });
        let answer = self.agent.post(format!("{}/payments", self.url)).send_json(&body)?;
        print(&format!("POST /payments {body}"), answer)
    }

    fn confirm(&self, card: &str) -> Result<(), BoxError> {
        let path = format!("/cards/{card}/confirm");
        print(&format!("POST {path}"), self.agent.post(self.url.clone() + &path).send_empty()?)
    }

    fn show(&self, card: &str) -> Result<(), BoxError> {
        let path = format!("/cards/{card}");
        print(&format!("GET {path}"), self.agent.get(self.url.clone() + &path).call()?)
    }
}

fn print(request: &str, mut answer: ureq::http::Response<ureq::Body>) -> Result<(), BoxError> {
    println!(
        "  {request}\n    {} {}",
        answer.status().as_u16(),
        answer.body_mut().read_to_string()?
    );
    Ok(())
}
