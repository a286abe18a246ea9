//! `POST /validate` and `POST /mutate`.

use std::borrow::Cow;
use std::time::Instant;

use axum::Router;
use axum::body::Body;
use axum::extract::Request;
use axum::http::{HeaderValue, StatusCode, Version, header};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use tracing::{debug, info, warn};

use super::App;
use super::body::BodyError;
use crate::admission::{self, Answer, NotAReview, Outcome, Review, Subject, rule_ids};
use crate::core::model::Object;
use crate::core::policy::{Excuse, Verdict};
use crate::core::text;
use crate::input;

#[derive(Clone, Copy)]
enum Route {
    Validate,
    Mutate,
}

pub fn router(app: &'static App) -> Router {
    Router::new()
        .route("/validate", post(move |request: Request| respond(app, Route::Validate, request)))
        .route("/mutate", post(move |request: Request| respond(app, Route::Mutate, request)))
        .fallback(async || {
            (StatusCode::NOT_FOUND, "POST an AdmissionReview to /validate or /mutate\n")
        })
        // Turns the handlers into routes once, and not for each request.
        .with_state(())
}

async fn respond(app: &'static App, route: Route, request: Request) -> Response {
    let is_http1 = request.version() != Version::HTTP_2;
    let answered = match app.budget.read(request).await {
        Ok(body) => answer(app, route, &body.bytes)
            .map_err(|error| (StatusCode::BAD_REQUEST, "not_a_review", error.to_string())),
        Err(error @ BodyError::TooLarge) => {
            Err((StatusCode::PAYLOAD_TOO_LARGE, "too_large", error.to_string()))
        }
        Err(error @ BodyError::Slow) => {
            Err((StatusCode::REQUEST_TIMEOUT, "slow_body", error.to_string()))
        }
        Err(error @ BodyError::Broken(_)) => {
            Err((StatusCode::BAD_REQUEST, "not_a_review", error.to_string()))
        }
    };
    let mut response = match answered {
        Ok(json) => {
            let mut response = Response::new(Body::from(json));
            response
                .headers_mut()
                .insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
            response
        }
        Err((status, reason, cause)) => {
            app.metrics.rejected(reason).inc();
            debug!(cause, "rejected a request");
            (status, cause + "\n").into_response()
        }
    };
    // A client that is told to leave cannot race the close at the end of the grace period.
    if is_http1 && app.draining.is_cancelled() {
        response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
    }
    response
}

fn answer(app: &App, route: Route, body: &[u8]) -> Result<Vec<u8>, NotAReview> {
    let started = Instant::now();
    let json = match str::from_utf8(body) {
        Ok(json) if json.starts_with("{\"") => Cow::Borrowed(json),
        // A file that someone posts with curl may have a byte order mark, or be UTF-16.
        _ => {
            input::decode(body).map_err(|_| NotAReview("it is not UTF-8 or UTF-16 text".into()))?
        }
    };
    let json = admission::without_managed_fields(&json);
    let review = Review::read(&json)?;
    let (answer, metrics) = match route {
        Route::Validate => (
            admission::validate(&review, &app.cluster.view(), &app.settings),
            &app.metrics.validate,
        ),
        Route::Mutate => {
            (admission::mutate(&review, &app.cluster.view(), &app.settings), &app.metrics.mutate)
        }
    };
    if answer.outcome != Outcome::Allowed {
        record(app, &review, &answer);
    }
    metrics.observe(answer.outcome, started.elapsed().as_secs_f64());
    Ok(answer.body)
}

fn record(app: &App, review: &Review<'_>, answer: &Answer) {
    let (uid, user, dry_run) =
        (&*text::name(&review.uid), &*text::name(&review.user), review.dry_run);
    let new = match &review.subject {
        Subject::Change { new, .. } => new,
        Subject::Unreadable(cause) => return warn!(uid, user, cause, "unreadable object"),
        Subject::Other => return,
    };
    for verdict in &answer.verdicts {
        app.metrics.count_finding(verdict);
    }
    let (kind, object) = (new.kind(), &new.meta().id().to_string());
    let rules = |pick: &dyn Fn(&Verdict) -> bool| {
        Some(rule_ids(answer.verdicts.iter().filter(|v| pick(v)))).filter(|ids| !ids.is_empty())
    };
    if let Some(rule) = rules(&Verdict::denies) {
        warn!(uid, user, kind, object, rule, dry_run, "denied");
        if matches!(new, Object::Service(_)) && new.meta().is(&app.settings.router) && !dry_run {
            app.metrics.router_denials.inc();
        }
    } else if let Some(rule) = rules(&|verdict| verdict.excuse == Some(Excuse::WarnMode)) {
        warn!(uid, user, kind, object, rule, dry_run, "would be denied");
    } else if let Some(rule) = rules(&|verdict| verdict.excuse == Some(Excuse::Acknowledged)) {
        info!(uid, user, kind, object, rule, dry_run, "acknowledged");
    } else if answer.outcome == Outcome::Patched {
        info!(uid, user, kind, object, dry_run, "patched");
    }
}
