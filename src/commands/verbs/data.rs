//! Showing and changing the program's data.

use crate::commands::answers::Replies;
use crate::commands::failure::Outcome;
use crate::commands::grammar::Invocation;
use crate::commands::shell::Shell;
use crate::inspect::expr::Source;
use crate::inspect::{Real, Statistics, Value};
use crate::protocol::{Answer, Question, TypedValue, queries};
use crate::pt_set::PtSet;
use crate::render::{self, Format, ValueStyle};

/// Pictures are large, so fewer are shown than other answers.
const MAX_PICTURES: usize = 4;

fn subject(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<(Source, PtSet)> {
    Ok((invocation.expression(invocation.required("an expression")?)?, shell.target(invocation)?))
}

pub fn print(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome {
    let format = invocation
        .value("format")
        .map(|text| Format::parse(text).map_err(|why| invocation.error_at(text, why)))
        .transpose()?;
    let (expression, target) = subject(shell, invocation)?;
    let question =
        Question::Print(queries::Print { expression, as_text: format.is_some_and(|format| format.letter == 's') });
    let replies = shell.query(&target, question, |answer| {
        if let Answer::Print(TypedValue { value, language, .. }) = answer { Some((value, language)) } else { None }
    })?;
    let texts = replies.texts(|(value, language)| {
        let text = ValueStyle { language: *language, format, with_indices: invocation.has("index") }.text(value);
        if invocation.has("name") { render::named_value(invocation.object, &text) } else { text }
    });
    let (labels, values): (_, Vec<_>) =
        (shell.labels(), replies.answers.into_iter().map(|(set, (value, _))| (set, value)).collect());
    shell.say(&labels.all(texts, |rest| render::summary(&values, rest, labels)));
    shell.tell_failures(replies.failures, invocation, invocation.object, true)
}

pub fn locals(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome {
    let target = shell.target(invocation)?;
    let replies = shell.query(&target, Question::Locals(queries::Locals), |answer| {
        if let Answer::Locals(crate::protocol::Variables { variables, language }) = answer {
            Some((variables, language))
        } else {
            None
        }
    })?;
    shell.say_classes(replies.texts(|(variables, language)| {
        match variables.is_empty() {
            true => "no variables".to_owned(),
            false => variables
                .iter()
                .map(|(name, value)| {
                    format!("\n{}", render::named_value(name, &ValueStyle::plain(*language).part(value)))
                })
                .collect(),
        }
    }));
    shell.tell_failures(replies.failures, invocation, "", true)
}

pub fn what(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome {
    let (expression, target) = subject(shell, invocation)?;
    let question = Question::What(queries::What { expression, everywhere: invocation.has("all") });
    let replies =
        shell.query_processes(
            &target,
            question,
            |answer| {
                if let Answer::What(found) = answer { Some(found) } else { None }
            },
        )?;
    shell.say_classes(replies.texts(|found| {
        found
            .iter()
            .map(|declaration| format!("{}: {}", declaration.name, declaration.ty))
            .collect::<Vec<_>>()
            .join("\n")
    }));
    shell.tell_failures(replies.failures, invocation, invocation.object, true)
}

pub fn assign(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome {
    let (text, target) = (invocation.required("a variable and a value")?, shell.target(invocation)?);
    let processes = target.processes();
    shell.without_cores(&processes, "assign")?;
    shell.require_reach(&processes)?;
    for (unfit, why) in [
        (&shell.session.processes.running, "is running; halt it first"),
        (&shell.session.processes.ready(), "has not started; use run"),
    ] {
        let unfit = processes.intersection(unfit);
        if !unfit.is_empty() {
            return Err(format!("nothing was assigned, because {} {why}", shell.label(&unfit)).into());
        }
    }
    if processes.len() > 1 {
        shell.confirm_in_doubt(&format!("Assign in all of {}?", shell.labels().label(&target)))?;
    }
    let replies =
        Replies::new(shell.session.assign(&target, shell.each_thread(), text, invocation.has("force"))?, Some);
    shell.tell_failures(replies.failures, invocation, text, !replies.answers.is_empty())
}

/// One answer for each process, since its threads would count a shared array over and over.
pub fn stats(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome {
    let (expression, target) = subject(shell, invocation)?;
    let replies = shell.query_processes(&target, Question::Summarise(queries::Summarise { expression }), |answer| {
        if let Answer::Summarise(figures) = answer { Some(*figures) } else { None }
    })?;
    let labels = shell.labels();
    if replies.answers.iter().all(|(_, figures)| figures.is_scalar) {
        let value = |figures: &Statistics| {
            figures.min.clone().unwrap_or(Value::Real(if figures.nan > 0 {
                Real::from_f64(f64::NAN)
            } else {
                figures.sum
            }))
        };
        shell.say(
            &render::spread(
                &replies.answers.iter().map(|(set, figures)| (set.clone(), value(figures))).collect::<Vec<_>>(),
                labels,
            )
            .unwrap_or_default(),
        );
    } else {
        let sick = |rest: &PtSet| {
            let sets: Vec<_> = replies
                .answers
                .iter()
                .filter(|(_, figures)| figures.nan + figures.infinite > 0)
                .map(|(set, _)| set)
                .collect();
            Some(PtSet::union_of(&sets).intersection(rest))
                .filter(|sick| !sick.is_empty())
                .map(|sick| format!(", with NaNs or infinities in {}", labels.label(&sick)))
                .unwrap_or_default()
        };
        shell.say(&labels.all(replies.texts(render::statistics), sick));
    }
    if !replies.answers.is_empty() {
        shell.say(&format!(
            "total {}",
            render::statistics(&Statistics::total(
                replies.answers.iter().map(|(set, figures)| (figures, set.processes().len()))
            ))
        ));
    }
    shell.tell_failures(replies.failures, invocation, invocation.object, true)
}

pub fn plot(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome {
    let (expression, target) = subject(shell, invocation)?;
    let replies = shell.query_processes(&target, Question::Sample(queries::Sample { expression }), |answer| {
        if let Answer::Sample(plot) = answer { Some(plot) } else { None }
    })?;
    let scalars: Option<Vec<_>> = replies
        .answers
        .iter()
        .map(|(set, plot)| Some((set.clone(), plot.cells.first().filter(|_| plot.axes.is_empty())?.to_f64())))
        .collect();
    let labels = shell.labels();
    match scalars.filter(|scalars| !scalars.is_empty()) {
        Some(scalars) => shell.say(&labels.one(
            &PtSet::union_of(&scalars.iter().map(|(set, _)| set).collect::<Vec<_>>()),
            &render::chart_across_ranks(&scalars),
        )),
        None => {
            let is_default = !shell.screen().settings.changed.contains_key("MAX_CLASSES");
            let labels =
                render::Labels { max_classes: if is_default { MAX_PICTURES } else { labels.max_classes }, ..labels };
            shell.say(&labels.all(replies.texts(render::plot), |_| String::new()));
        }
    }
    shell.tell_failures(replies.failures, invocation, invocation.object, true)
}
