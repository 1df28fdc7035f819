//! Places the tables as boxes, each below those that it is made from.

use std::collections::HashMap;

use serde::Serialize;

use crate::job::owner;
use crate::names::printable;
use crate::{Job, Result, TableSummary};

const BOX: [usize; 2] = [150, 50];
const GAP: [usize; 2] = [18, 44];
const NAME_CHARS: usize = 17;

#[derive(Serialize)]
pub struct Graph {
    size: [usize; 2],
    r#box: [usize; 2],
    nodes: Vec<Node>,
    /// SVG paths.
    edges: Vec<String>,
}

#[derive(Serialize)]
struct Node {
    name: String,
    /// Its table's place in the summary.
    number: usize,
    at: [usize; 2],
    rows: usize,
    rejected: usize,
}

impl Graph {
    pub fn of(job: &Job, tables: &[&TableSummary]) -> Result<Self> {
        let numbers: HashMap<_, _> =
            tables.iter().enumerate().map(|(number, table)| (table.name.as_str(), number)).collect();
        let mut waves = job.waves()?;
        waves.iter_mut().for_each(|wave| wave.retain(|name| numbers.contains_key(name)));
        waves.retain(|wave| !wave.is_empty());
        let (step, widest) = ([0, 1].map(|at| BOX[at] + GAP[at]), waves.iter().map(Vec::len).max().unwrap_or(0));
        let (mut places, mut nodes, mut edges) = (HashMap::<&str, [usize; 2]>::new(), Vec::new(), Vec::new());
        for (level, wave) in waves.iter().enumerate() {
            for (nth, name) in wave.iter().enumerate() {
                let at @ [x, y] = [(2 * nth + widest - wave.len()) * step[0] / 2 + GAP[0] / 2, level * step[1] + 2];
                for [from_x, from_y] in
                    job.tables[*name].inputs().into_iter().filter_map(|input| places.get(owner(input)))
                {
                    let ([start, end], bottom) = ([*from_x, x].map(|x| x + BOX[0] / 2), from_y + BOX[1]);
                    edges.push(format!(
                        "M{start} {bottom}C{start} {bend} {end} {bend} {end} {y}",
                        bend = (bottom + y) / 2
                    ));
                }
                let (number, steps) = (numbers[name], &tables[numbers[name]].steps);
                let (rows, rejected) =
                    (steps.last().map_or(0, |step| step.rows_out), steps.iter().map(|step| step.rejected).sum());
                nodes.push(Node { name: printable(name, NAME_CHARS), number, at, rows, rejected });
                places.insert(name, at);
            }
        }
        Ok(Self {
            size: [widest * step[0], (waves.len() * step[1] + 4).saturating_sub(GAP[1])],
            r#box: BOX,
            nodes,
            edges,
        })
    }
}
