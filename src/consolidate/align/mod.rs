//! Lines up the sources' columns: as the job says, then by their headings, then by their contents.

mod content;

use indexmap::IndexMap;
use polars::prelude::*;

use crate::names::squashed;
use crate::names::{fold, quoted};
use crate::{Context, Error, Result, Table};

/// For a column of the result: by source, the column that gives it, or several to join with spaces.
pub type Alignment = IndexMap<String, IndexMap<String, Vec<String>>>;

/// Contents are compared with this many of the most trusted sources.
const COMPARED_SOURCES: usize = 4;

/// One column of the result.
struct Group {
    name: String,
    /// For each source, its columns. Empty if it has none.
    members: Vec<Vec<String>>,
    is_stated: bool,
}

/// The tables with their columns under common names, and what was done beyond matching those names.
/// `ids` names each table's id column, before and after.
pub fn line_up(
    sources: &[String],
    tables: Vec<Table>,
    ids: &mut [Option<String>],
    stated: &Alignment,
    context: &Context,
) -> Result<(Vec<Table>, Alignment)> {
    let mut groups = Vec::new();
    for (name, members) in stated {
        let resolve = |(source, table): (&String, &Table)| {
            table
                .columns(members.get(source).map_or(&[], Vec::as_slice))
                .map_err(|error| error.within(&format!("in {}", quoted(source))))
        };
        groups.push(Group {
            name: name.clone(),
            members: Error::all(sources.iter().zip(&tables).map(resolve))?,
            is_stated: true,
        });
    }
    for (source, table) in tables.iter().enumerate() {
        let is_placed = |groups: &[Group], name: &str| groups.iter().any(|group| group.members[source] == [name]);
        let spellings: [fn(&str) -> String; 3] = [str::to_owned, fold, squashed];
        for spell in spellings {
            for name in table.names() {
                let has_room = |group: &Group| group.members[source].is_empty() && spell(&group.name) == spell(name);
                if let Some(at) = groups.iter().position(has_room).filter(|_| !is_placed(&groups, name)) {
                    groups[at].members[source] = vec![name.to_owned()];
                }
            }
        }
        let earlier = groups.len();
        for name in table.names() {
            if !is_placed(&groups, name) {
                let name_is_taken = groups.iter().any(|group| group.is_stated && fold(&group.name) == fold(name));
                let members =
                    (0..tables.len()).map(|at| Vec::from_iter((at == source).then(|| name.to_owned()))).collect();
                groups.push(Group {
                    name: if name_is_taken { format!("{}_{name}", sources[source]) } else { name.to_owned() },
                    members,
                    is_stated: false,
                });
            }
        }
        for other in 0..source.min(COMPARED_SOURCES) {
            join_by_content(&mut groups, earlier, [other, source], &tables, ids)?;
        }
    }

    let mut alignment = Alignment::new();
    for Group { name, members, is_stated } in &groups {
        let others = sources.iter().zip(members).filter(|(_, columns)| {
            !columns.is_empty() && (*is_stated || squashed(&columns.join("+")) != squashed(name))
        });
        let others: IndexMap<_, _> = others.map(|(source, columns)| (source.clone(), columns.clone())).collect();
        if !others.is_empty() {
            let described = others.iter().map(|(source, columns)| {
                format!("{} of {source}", columns.iter().map(|name| quoted(name)).collect::<Vec<_>>().join(" + "))
            });
            context.note(format!("{} is also {}", quoted(name), described.collect::<Vec<_>>().join(", and ")));
            alignment.insert(name.clone(), others);
        }
    }
    for (source, id) in ids.iter_mut().enumerate() {
        *id = groups
            .iter()
            .find(|group| id.is_some() && group.members[source] == id.as_slice())
            .map(|group| group.name.clone());
    }
    let tables =
        tables.into_iter().enumerate().map(|(source, table)| renamed(table, source, &groups)).collect::<Result<_>>()?;
    Ok((tables, alignment))
}

/// Joins the groups that only the later of two sources has, from `first_new` on, with those that it lacks.
fn join_by_content(
    groups: &mut Vec<Group>,
    first_new: usize,
    sides: [usize; 2],
    tables: &[Table],
    ids: &[Option<String>],
) -> Result<()> {
    let open = [0, 1].map(|side| {
        let is_open = |(at, group): &(usize, &Group)| {
            !group.is_stated && group.members[sides[1 - side]].is_empty() && (*at >= first_new) == (side == 1)
        };
        let singles =
            groups.iter().enumerate().filter(is_open).filter(|(_, group)| group.members[sides[side]].len() == 1);
        singles
            .map(|(_, group)| group.members[sides[side]][0].clone())
            .filter(|name| Some(name) != ids[sides[side]].as_ref())
            .collect::<Vec<_>>()
    });
    if open.iter().any(Vec::is_empty) {
        return Ok(());
    }
    for columns in content::pair_up(sides.map(|side| (&tables[side], ids[side].as_deref())), &open)? {
        let group_of = |side: usize| groups.iter().position(|group| group.members[sides[side]] == columns[side]);
        match [group_of(0), group_of(1)] {
            [Some(ours), Some(theirs)]
                if groups[theirs].members.iter().filter(|members| !members.is_empty()).count() == 1 =>
            {
                groups[ours].members[sides[1]] = columns[1].clone();
                groups.remove(theirs);
            }
            [Some(whole), None] => groups[whole].members[sides[1]] = columns[1].clone(),
            [None, Some(whole)] => groups[whole].members[sides[0]] = columns[0].clone(),
            _ => {}
        }
    }
    Ok(())
}

/// Joined columns stay as well, beside the one that they give.
fn renamed(table: Table, source: usize, groups: &[Group]) -> Result<Table> {
    let (mut joined, mut names) = (Vec::new(), Vec::new());
    for name in table.names() {
        let ours = groups.iter().filter(|group| group.members[source] == [name]);
        names.extend(ours.map(|group| (name.to_owned(), group.name.clone())));
    }
    for group in groups.iter().filter(|group| group.members[source].len() > 1) {
        let whole =
            concat_str(group.members[source].iter().map(|name| table.as_written(name)).collect::<Vec<_>>(), " ", true);
        let scratch = format!("\0joined {}", group.name);
        joined.push(when(whole.clone().neq(lit(""))).then(whole).otherwise(lit(NULL)).alias(&scratch));
        names.push((scratch, group.name.clone()));
    }
    table.with_columns(joined)?.project(&names)
}
