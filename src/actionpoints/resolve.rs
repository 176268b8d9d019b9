//! Finds a location's code among all the modules of a process.

use super::located::{Located, THROW};
use crate::debuginfo::{Location, Origin, Place, Spot};
use crate::inspect::{Context, StopPosition, TopFrame};
use crate::target::{Address, Mapped, ModuleMap};

const THROWING_FUNCTIONS: [&str; 2] = ["__cxa_throw", "__cxa_rethrow"];

fn searched<'a>(location: &'a Location, modules: &'a ModuleMap) -> impl Iterator<Item = &'a Mapped> {
    modules.0.iter().filter(|mapped| {
        location.module.as_ref().map_or(mapped.file.origin == Origin::User, |name| mapped.file.is_called(name))
    })
}

/// The user's own code first. Symbol tables, and so the libraries, only if that has nothing.
fn places(location: &Location, modules: &ModuleMap) -> Vec<(Mapped, Place)> {
    let described = searched(location, modules).filter_map(|mapped| Some((*mapped, mapped.debug()?.resolve(location))));
    let found: Vec<_> = described
        .flat_map(|(mapped, resolution)| resolution.places.clone().into_iter().map(move |place| (mapped, place)))
        .collect();
    let (true, None, Spot::Procedure(name)) = (found.is_empty(), &location.file, &location.spot) else { return found };
    let names = if name == THROW { THROWING_FUNCTIONS.to_vec() } else { vec![name.as_str()] };
    names.into_iter().filter_map(|name| symbol_place(location, name, modules)).collect()
}

fn symbol_place(location: &Location, name: &str, modules: &ModuleMap) -> Option<(Mapped, Place)> {
    let named =
        modules.0.iter().filter(|mapped| location.module.as_ref().is_none_or(|name| mapped.file.is_called(name)));
    let mut symbols = named.filter(|mapped| !mapped.file.is_recorder()).filter_map(|mapped| {
        Some((*mapped, mapped.file.module()?.symbols().named(name).filter(|symbol| symbol.is_function)?))
    });
    // The loader binds every caller to the first definition; later ones are only reached through it.
    let (mapped, symbol) = symbols.next()?;
    Some((mapped, Place { address: symbol.address, line: None, hidden_inlines: 0, extent: None }))
}

/// Every address to patch, and how a thread that stops there is shown.
pub fn resolve(location: &Location, modules: &ModuleMap) -> Vec<(Address, StopPosition)> {
    let site = |(mapped, place): (Mapped, Place)| {
        let is_throw = place.line.is_none() && *location == Location::procedure(THROW);
        let top = if is_throw { TopFrame::Throwing } else { TopFrame::Usual };
        (mapped.to_loaded(place.address), StopPosition { top, ..StopPosition::new(place.hidden_inlines, place.line) })
    };
    places(location, modules).into_iter().map(site).collect()
}

pub fn locate(location: &Location, context: &Context<'_>) -> Located {
    let (mut located, modules) = (super::python::locate(location, context), context.thread.target.modules());
    // A library's function of the same name is not meant.
    let is_in_python = located.is_found();
    for (mapped, place) in places(location, modules) {
        match place.line {
            Some(line) => located.lines.push((line, place.extent)),
            None if is_in_python => {}
            None => located.modules.push(mapped.file.name.clone()),
        }
    }
    for debug in searched(location, modules).filter_map(Mapped::debug) {
        located.has_debug_information = true;
        located.files.extend(debug.resolve(location).files.iter().cloned());
    }
    let can_load = |mapped: &Mapped| {
        mapped.file.module().is_some_and(|module| {
            ["dlopen", "dlmopen", "execv", "execve", "execvp", "execl", "execlp"]
                .iter()
                .any(|name| module.imports(name))
        })
    };
    located.may_load_more |= modules.own().any(can_load);
    Located::default().merged(located)
}
