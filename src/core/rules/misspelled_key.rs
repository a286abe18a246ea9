use super::{Checks, Rule};
use crate::core::change::{EnvChange, ServiceChange};
use crate::core::finding::{Field, Finding, add_some};
use crate::core::model::{ENV, Key};
use crate::core::policy::Severity;
use crate::core::text::quote;

pub static RULE: Rule = Rule {
    id: "misspelled-key",
    default: Severity::Warn,
    summary: "A key is a near miss of the annotation or of the variable.",
    why: "Nothing reads it, so the public IP gets no tags.",
    fix: "Correct the key. On a live Service that is a change of tags, and is judged as one.",
    example: "wrong: service.kubernetes.io/azure-pip-ip-tags\nright: service.beta.kubernetes.io/azure-pip-ip-tags",
    checks: Checks { service: Some(service), env: Some(env), ..Checks::NONE },
};

fn service(change: &ServiceChange<'_>, out: &mut Vec<Finding>) {
    add_some(out, change.new.meta.annotations.near_misses.iter(), |key| {
        describe(key, Key::Tags.name()).at(Field::Annotation(key.clone().into()))
    });
}

fn env(change: &EnvChange<'_>, out: &mut Vec<Finding>) {
    add_some(out, change.new.near_misses.iter(), |name| {
        describe(name, ENV)
            .at(Field::Env { container: change.new.name.clone(), name: name.clone() })
    });
}

fn describe(written: &str, meant: &str) -> Finding {
    Finding::new(
        &RULE,
        format!("{} looks misspelled", quote(written)),
        "nothing reads it",
        format!("Rename it to {meant}"),
    )
}
