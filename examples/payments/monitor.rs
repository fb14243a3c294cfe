//! What the task is doing: for Prometheus, and for people.

use axum::Router;
use axum::http::StatusCode;
use axum::routing::get;
use metrics_exporter_prometheus::PrometheusBuilder;
use postroom::Handle;
use postroom::status::TaskStatus;

pub(crate) fn routes(task: &Handle) -> Router {
    let (scraped, asked) = (task.clone(), task.clone());
    Router::new()
        .route("/metrics", get(async move || status(scraped).await.map(render)))
        .route("/status", get(async move || status(asked).await.map(|it| it.to_string())))
}

/// The status of a task that is stuck takes a moment.
async fn status(task: Handle) -> Result<TaskStatus, StatusCode> {
    tokio::task::spawn_blocking(move || task.status())
        .await
        .or(Err(StatusCode::SERVICE_UNAVAILABLE))
}

/// A service with metrics of its own would install one recorder for the process instead.
fn render(mut status: TaskStatus) -> String {
    // The exporter escapes quotes and line breaks, but takes a backslash for an escape already made.
    status.name = status.name.replace('\\', r"\\");
    let recorder = PrometheusBuilder::new().build_recorder();
    metrics::with_local_recorder(&recorder, || status.record_metrics());
    recorder.handle().render()
}
