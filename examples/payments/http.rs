//! The endpoints. No handler blocks or takes a lock: each awaits the task.

use std::fmt::Display;
use std::num::{NonZeroU32, NonZeroU64};

use axum::extract::rejection::{JsonRejection, PathRejection};
use axum::extract::{DefaultBodyLimit, Path, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use postroom::{InputSender, KeyedAddress};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::cards::{Action, Card, Cards, Command, Standing};

const USAGE: &str =
    "use POST /payments, POST /cards/CARD/confirm, or GET /cards/CARD, /status or /metrics";

/// The two ways into the task.
#[derive(Clone)]
pub(crate) struct Ledger {
    pub(crate) commands: InputSender<Command>,
    pub(crate) cards: KeyedAddress<Cards>,
}

impl Ledger {
    pub(crate) fn routes(self) -> Router {
        Router::new()
            .route("/payments", post(pay))
            .route("/cards/{card}", get(show))
            .route("/cards/{card}/confirm", post(confirm))
            .fallback(async || Refusal(StatusCode::NOT_FOUND, USAGE.into()))
            .method_not_allowed_fallback(async || {
                Refusal(StatusCode::METHOD_NOT_ALLOWED, USAGE.into())
            })
            .layer(DefaultBodyLimit::max(4096))
            .with_state(self)
    }

    /// Returns once the action's effect is durable.
    async fn apply(&self, card: &str, action: Action) -> Result<(), Refusal> {
        let command = Command { card: card.to_owned(), action };
        let receipt = self.commands.send_tracked_async(command).await.map_err(unavailable)?;
        receipt.await.map(drop).map_err(unavailable)
    }

    /// Reads a card's live state, on the task's thread.
    async fn read<R: Send + 'static>(
        &self,
        card: &str,
        read: impl FnOnce(&Card) -> R + Send + 'static,
    ) -> Result<R, Refusal> {
        let found =
            self.cards.query(card.to_owned(), |card| card.map(read)).await.map_err(unavailable)?;
        found.ok_or_else(|| {
            Refusal(StatusCode::NOT_FOUND, format!("card {card} has made no payment"))
        })
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Payment {
    /// Chosen by the client, and unique for the card.
    id: NonZeroU64,
    card: String,
    cents: NonZeroU32,
}

#[derive(Serialize)]
struct Summary {
    payments: u64,
    cents: u64,
    status: &'static str,
}

impl Summary {
    fn of(card: &Card) -> Json<Self> {
        let status = match card.standing {
            Standing::Confirmed => "confirmed",
            Standing::ConfirmBy(_) => "unconfirmed",
            Standing::Flagged => "flagged",
        };
        Json(Self { payments: card.payments, cents: card.cents, status })
    }
}

type Answer = Result<Json<Summary>, Refusal>;

async fn pay(State(ledger): State<Ledger>, body: Result<Json<Payment>, JsonRejection>) -> Answer {
    let Json(Payment { id, card, cents }) =
        body.map_err(|it| Refusal(it.status(), it.body_text()))?;
    check_name(&card)?;
    ledger.apply(&card, Action::Pay { id, cents }).await?;
    match ledger.read(&card, move |card| (card.recent.get(&id).copied(), Summary::of(card))).await?
    {
        (Some(first), _) if first != cents => {
            let reason = format!("payment {id} was for {first} cents; give a new payment a new id");
            Err(Refusal(StatusCode::CONFLICT, reason))
        }
        (_, summary) => Ok(summary),
    }
}

async fn confirm(
    State(ledger): State<Ledger>,
    path: Result<Path<String>, PathRejection>,
) -> Answer {
    let card = name_in(path)?;
    ledger.apply(&card, Action::Confirm).await?;
    match ledger.read(&card, |card| (card.standing, Summary::of(card))).await? {
        (Standing::Flagged, _) => {
            Err(Refusal(StatusCode::CONFLICT, format!("too late: card {card} is flagged")))
        }
        (_, summary) => Ok(summary),
    }
}

async fn show(State(ledger): State<Ledger>, path: Result<Path<String>, PathRejection>) -> Answer {
    ledger.read(&name_in(path)?, Summary::of).await
}

fn name_in(path: Result<Path<String>, PathRejection>) -> Result<String, Refusal> {
    let Path(card) = path.map_err(|it| Refusal(it.status(), it.body_text()))?;
    check_name(&card).map(|()| card)
}

/// A card's name must be fit for a URL and for a line of the log.
fn check_name(card: &str) -> Result<(), Refusal> {
    if (1..=64).contains(&card.len())
        && card.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'-')
    {
        return Ok(());
    }
    let reason = "a card's name is 1 to 64 ASCII letters, digits and hyphens";
    Err(Refusal(StatusCode::UNPROCESSABLE_ENTITY, reason.into()))
}

struct Refusal(StatusCode, String);

fn unavailable(cause: impl Display) -> Refusal {
    let reason = format!("the request may or may not have counted, and is safe to repeat: {cause}");
    Refusal(StatusCode::SERVICE_UNAVAILABLE, reason)
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0, Json(json!({ "error": self.1 }))).into_response()
    }
}
