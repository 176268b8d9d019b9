//! The responses of the commands that show and change the program's data.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

use crate::debuginfo::without_default_arguments;
use crate::inspect::{Axis, Declaration, Plot, Real, Statistics, Value};
use crate::protocol::{TypedValue, Variables};
use crate::pt_set::PtSet;
use crate::render::charts::{Scale, chart_across_ranks, plot};
use crate::render::data::{Datum, Set, ValueBudget, Variable};
use crate::render::labels::Labels;
use crate::render::numbers::Format;
use crate::render::response::Response;
use crate::render::statistics::{spread, statistics, summary};
use crate::render::style::named_value;
use crate::render::text::Text;
use crate::render::values::ValueStyle;

/// The options of `print`.
pub struct PrintStyle<'a> {
    pub format: Option<Format>,
    pub with_indices: bool,
    /// It goes before each value.
    pub name: Option<&'a str>,
    pub hides_void: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Printed {
    /// Each distinct value once.
    classes: Vec<ValueClass>,
}

/// A value, and the threads that have it.
#[derive(Serialize, JsonSchema)]
struct ValueClass {
    /// The threads.
    set: Set,
    /// The type, with every template argument.
    r#type: String,
    /// The value.
    value: Datum,
    /// The dimensions of an array, in the order in which the language writes them.
    #[serde(skip_serializing_if = "Option::is_none")]
    dimensions: Option<Vec<Dimension>>,
    /// It is there, and true, if part of the value is left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    truncated: Option<bool>,
    /// The value as text, if `-format` was given.
    #[serde(skip_serializing_if = "Option::is_none")]
    formatted: Option<String>,
    /// The functions that were not called but evaluated from their source, each with where that is.
    #[serde(skip_serializing_if = "Option::is_none")]
    from_source: Option<Vec<String>>,
}

/// One dimension of an array or a slice.
#[derive(Serialize, JsonSchema)]
struct Dimension {
    /// The first index.
    first: i64,
    /// From one index to the next.
    step: i64,
    /// How many indices there are.
    count: u64,
}

fn dimensions(axes: &[Axis]) -> Vec<Dimension> {
    axes.iter().map(|&Axis { first, step, count }| Dimension { first, step, count }).collect()
}

pub fn printed(answers: Vec<(PtSet, TypedValue)>, style: &PrintStyle<'_>, labels: Labels) -> Response<Printed> {
    let &PrintStyle { format, with_indices, name, hides_void } = style;
    let style = move |answer: &TypedValue| ValueStyle { language: answer.language, format, with_indices };
    let text_of = |answer: &TypedValue| {
        let text = style(answer).text(&answer.value);
        if let Some(name) = name.filter(|_| !matches!(answer.value, Value::List(_))) {
            named_value(name, &text)
        } else {
            text
        }
    };
    let values: Vec<_> = answers.iter().map(|(set, answer)| (set, &answer.value)).collect();
    let mut texts = Labels::texts(&answers, text_of);
    if hides_void {
        texts.remove(&ValueStyle::plain(Default::default()).line(&Value::Void));
    }
    let sources: BTreeSet<_> = answers.iter().flat_map(|(_, answer)| &answer.from_source).collect();
    let notes = sources
        .into_iter()
        .map(|function| Text::from(format!("not called, but evaluated from its source: {function}")));
    let text = Text::lines([labels.all(texts, |rest| summary(&values, rest, labels))].into_iter().chain(notes));
    Response::new(text, move || {
        let budget = ValueBudget::shared_by(answers.len());
        let class = |(set, answer): (PtSet, TypedValue)| {
            let (value, is_truncated) = budget.convert(&answer.value);
            ValueClass {
                set: (&set).into(),
                value,
                dimensions: if let Value::Array { axes, .. } = &answer.value { Some(dimensions(axes)) } else { None },
                truncated: is_truncated.then_some(true),
                formatted: format.map(|_| style(&answer).line(&answer.value)),
                r#type: answer.type_name,
                from_source: Some(answer.from_source).filter(|functions| !functions.is_empty()),
            }
        };
        Printed { classes: answers.into_iter().map(class).collect() }
    })
}

#[derive(Serialize, JsonSchema)]
pub struct Locals {
    /// Each distinct answer once.
    classes: Vec<LocalsClass>,
}

/// The variables of a frame, and the threads in which they are the same.
#[derive(Serialize, JsonSchema)]
struct LocalsClass {
    /// The threads.
    set: Set,
    /// The arguments and local variables.
    variables: Vec<Variable>,
}

pub fn locals(answers: Vec<(PtSet, Variables)>, labels: Labels) -> Response<Locals> {
    let text = labels.each(&answers, |Variables { variables, language }| {
        let style = ValueStyle::plain(*language);
        let lines = variables.iter().map(|(name, value)| format!("\n{}", named_value(name, &style.part(value))));
        if variables.is_empty() { "no variables".to_owned() } else { lines.collect() }
    });
    Response::new(text, move || {
        let budget = ValueBudget::shared_by(answers.iter().map(|(_, answer)| answer.variables.len()).sum());
        let class = |(set, answer): &(PtSet, Variables)| LocalsClass {
            set: set.into(),
            variables: budget.variables(&answer.variables),
        };
        Locals { classes: answers.iter().map(class).collect() }
    })
}

#[derive(Serialize, JsonSchema)]
pub struct Declared {
    /// Each distinct answer once.
    classes: Vec<DeclarationClass>,
}

/// What a name stands for in some processes.
#[derive(Serialize, JsonSchema)]
struct DeclarationClass {
    /// The processes.
    set: Set,
    /// One, or with `-all` one for each scope that has the name.
    declarations: Vec<TypedName>,
}

/// A name and its type.
#[derive(Serialize, JsonSchema)]
struct TypedName {
    /// `#executable#file#procedure#name`, as far as that applies.
    name: String,
    /// As the language writes it.
    r#type: String,
    /// For a type, or after `ptype`: the members of the structure that it is or points to, each as `name: type`.
    #[serde(skip_serializing_if = "Option::is_none")]
    members: Option<Vec<String>>,
}

pub fn declared(answers: Vec<(PtSet, Vec<Declaration>)>, labels: Labels) -> Response<Declared> {
    let line = |Declaration { name, ty, members }: &Declaration| {
        without_default_arguments(
            &members.iter().fold(format!("{name}: {ty}"), |text, member| format!("{text}\n  {member}")),
        )
    };
    let text = labels.each(&answers, |found| found.iter().map(line).collect::<Vec<_>>().join("\n"));
    let class = |(set, found): (PtSet, Vec<Declaration>)| DeclarationClass {
        set: (&set).into(),
        declarations: found
            .into_iter()
            .map(|Declaration { name, ty, members }| TypedName {
                name,
                r#type: ty,
                members: Some(members).filter(|it| !it.is_empty()),
            })
            .collect(),
    };
    Response::new(text, move || Declared { classes: answers.into_iter().map(class).collect() })
}

#[derive(Serialize, JsonSchema)]
pub struct Stats {
    /// Each distinct answer once.
    classes: Vec<FiguresClass>,
    /// Over all the processes that answered.
    total: Option<Figures>,
}

/// The figures of each of some processes.
#[derive(Serialize, JsonSchema)]
struct FiguresClass {
    /// The processes.
    set: Set,
    #[serde(flatten)]
    figures: Figures,
}

/// What `stats` finds.
#[derive(Serialize, JsonSchema)]
struct Figures {
    /// How many elements there are.
    count: Datum,
    /// The least that is not NaN.
    min: Option<Datum>,
    /// The greatest that is not NaN.
    max: Option<Datum>,
    /// The mean of those that are not NaN.
    mean: Option<Datum>,
    /// How many are NaN.
    nan: u64,
    /// How many are infinite.
    inf: u64,
    /// The subscripts of the first NaN.
    first_nan: Option<String>,
    /// The subscripts of the first element that is the least. The total has none.
    min_at: Option<String>,
    /// The same for the greatest.
    max_at: Option<String>,
}

impl From<&Statistics> for Figures {
    fn from(figures: &Statistics) -> Self {
        Self {
            count: figures.count.into(),
            min: figures.min.as_ref().map(|number| ValueBudget::shared_by(1).convert(number).0),
            max: figures.max.as_ref().map(|number| ValueBudget::shared_by(1).convert(number).0),
            mean: figures.mean().map(|mean| Real::from_f64(mean).into()),
            nan: figures.nan,
            inf: figures.infinite,
            first_nan: figures.first_nan.clone(),
            min_at: figures.min_at.clone(),
            max_at: figures.max_at.clone(),
        }
    }
}

fn outliers(answers: &[(PtSet, Statistics)], labels: Labels) -> Text {
    let value = |figures: &Statistics| {
        let unordered = if figures.nan > 0 { Real::from_f64(f64::NAN) } else { figures.sum };
        figures.min.clone().unwrap_or(Value::Real(unordered))
    };
    let values: Vec<Value> = answers.iter().map(|(_, figures)| value(figures)).collect();
    spread(&answers.iter().map(|(set, _)| set).zip(&values).collect::<Vec<_>>(), labels).unwrap_or_default().into()
}

fn figures_of_each(answers: &[(PtSet, Statistics)], labels: Labels) -> Text {
    labels.all(Labels::texts(answers, statistics), |rest| {
        let not_finite = answers.iter().filter(|(_, figures)| figures.nan + figures.infinite > 0).map(|(set, _)| set);
        Some(PtSet::union_of(&not_finite.collect::<Vec<_>>()).intersection(rest))
            .filter(|set| !set.is_empty())
            .map(|set| format!(", with NaNs or infinities in {}", labels.label(&set)))
            .unwrap_or_default()
    })
}

/// The first process that has each extreme of an array, unless all have it.
fn holders(answers: &[(PtSet, Statistics)], total: &Statistics, labels: Labels) -> String {
    let holders = |name, extreme: fn(&Statistics) -> &Option<Value>| {
        let holds =
            |(_, figures): &&(PtSet, Statistics)| figures.min_at.is_some() && extreme(figures) == extreme(total);
        let sets: Vec<_> = answers.iter().filter(holds).map(|(set, _)| set).collect();
        let first = PtSet::union_of(&sets).processes().first().filter(|_| sets.len() < answers.len());
        first.map(|process| format!(" {name}={}", labels.label(&PtSet::process(process)))).unwrap_or_default()
    };
    holders("min_in", |figures| &figures.min) + &holders("max_in", |figures| &figures.max)
}

pub fn stats(answers: Vec<(PtSet, Statistics)>, labels: Labels) -> Response<Stats> {
    let is_scalar = answers.iter().all(|(_, figures)| figures.is_scalar);
    let each = if is_scalar { outliers(&answers, labels) } else { figures_of_each(&answers, labels) };
    let total = (!answers.is_empty())
        .then(|| Statistics::total(answers.iter().map(|(set, figures)| (figures, set.processes().len()))));
    let last = total.as_ref().map(|total| format!("total {}{}", statistics(total), holders(&answers, total, labels)));
    let last = last.unwrap_or_default();
    Response::new(Text::lines([each, last.into()]), move || Stats {
        classes: answers
            .iter()
            .map(|(set, figures)| FiguresClass { set: set.into(), figures: figures.into() })
            .collect(),
        total: total.as_ref().map(Figures::from),
    })
}

#[derive(Serialize, JsonSchema)]
pub struct Plotted {
    /// Each distinct picture once.
    classes: Vec<PlotClass>,
}

/// The cells of a picture, and the processes that gave it.
#[derive(Serialize, JsonSchema)]
struct PlotClass {
    /// The processes.
    set: Set,
    /// None for a scalar. For a matrix the first runs down the rows.
    dimensions: Vec<Dimension>,
    /// How many cells a row has.
    columns: usize,
    /// Row by row, the mean of the elements in each cell.
    cells: Vec<Datum>,
}

/// `labels` limits how many pictures are drawn. Scalars make one picture together.
pub fn plotted(answers: Vec<(PtSet, Box<Plot>)>, labels: Labels) -> Response<Plotted> {
    let scalar = |(set, plot): &(PtSet, Box<Plot>)| {
        Some((set.clone(), plot.cells.first().filter(|_| plot.axes.is_empty())?.to_f64()))
    };
    let text = match answers.iter().map(scalar).collect::<Option<Vec<_>>>().filter(|scalars| !scalars.is_empty()) {
        Some(scalars) => {
            let all = PtSet::union_of(&scalars.iter().map(|(set, _)| set).collect::<Vec<_>>());
            labels.one(&all, &chart_across_ranks(&scalars))
        }
        None => {
            let scale = Scale::of(answers.iter().flat_map(|(_, plot)| &plot.cells).map(|cell| cell.to_f64()));
            labels.each(&answers, |it| plot(it, scale))
        }
    };
    let class = |(set, plot): (PtSet, Box<Plot>)| PlotClass {
        set: (&set).into(),
        dimensions: dimensions(&plot.axes),
        columns: plot.columns,
        cells: plot.cells.iter().map(|cell| Real::from_f64(cell.to_f64()).into()).collect(),
    };
    Response::new(text, move || Plotted { classes: answers.into_iter().map(class).collect() })
}
