//! Some consecutive rows of a table. Each column is held in memory, or deferred: read only when it is asked for.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use indexmap::IndexMap;
use polars::prelude::*;

use super::store::{Share, Store, bytes_of, compacted};
use crate::Result;

/// Clones share the data.
#[derive(Clone)]
pub struct Batch {
    pub rows: usize,
    pub schema: SchemaRef,
    slots: Arc<[Slot]>,
}

#[derive(Clone)]
struct Slot {
    /// About what the column takes in memory.
    bytes: usize,
    content: Content,
}

#[derive(Clone)]
enum Content {
    Held(Arc<Held>),
    /// With its position there.
    Deferred(Arc<Deferred>, usize),
}

struct Held {
    values: Column,
    _share: Share,
}

/// Gives the columns at some positions, which rise.
type Reader = dyn Fn(&[usize]) -> Result<Vec<Column>> + Send + Sync;

/// Columns that are read together.
struct Deferred {
    read: Box<Reader>,
    store: Arc<Store>,
    /// For each column, whether it has been studied, and its values if they were kept.
    studied: Vec<(AtomicBool, OnceLock<Held>)>,
}

impl Deferred {
    /// Fresh memory costs about as much as reading, so a column is kept only once it is studied a second time.
    fn read(&self, positions: &[usize], is_studied: bool) -> Result<Vec<Column>> {
        let columns = crate::caught(|| (self.read)(positions)).map_err(crate::Error::of_reading)?;
        for (&at, values) in positions.iter().zip(&columns).filter(|_| is_studied) {
            let (was_studied, kept) = &self.studied[at];
            if was_studied.swap(true, Relaxed)
                && let Some(_share) = self.store.reserve(bytes_of(values))
            {
                _ = kept.set(Held { values: values.clone(), _share });
            }
        }
        Ok(columns)
    }
}

impl Slot {
    fn at_hand(&self) -> Option<&Column> {
        match &self.content {
            Content::Held(held) => Some(&held.values),
            Content::Deferred(deferred, at) => deferred.studied[*at].1.get().map(|held| &held.values),
        }
    }

    fn is_held(&self) -> bool {
        matches!(self.content, Content::Held(_))
    }
}

impl Batch {
    /// `share` covers the columns' `sizes`.
    pub(super) fn held(frame: DataFrame, sizes: Vec<usize>, mut share: Share) -> Self {
        let (rows, schema) = (frame.height(), frame.schema().clone());
        let slot = |(values, bytes)| Slot {
            bytes,
            content: Content::Held(Arc::new(Held { values, _share: share.split_off(bytes) })),
        };
        Self { rows, schema, slots: frame.into_columns().into_iter().zip(sizes).map(slot).collect() }
    }

    /// `read` gets rising positions in the schema, and must give the same columns each time.
    pub fn deferred(
        store: &Arc<Store>,
        rows: usize,
        schema: SchemaRef,
        sizes: Vec<usize>,
        read: impl Fn(&[usize]) -> Result<Vec<Column>> + Send + Sync + 'static,
    ) -> Self {
        let studied = sizes.iter().map(|_| Default::default()).collect();
        let deferred = Arc::new(Deferred { read: Box::new(read), store: store.clone(), studied });
        let slot = |(at, bytes)| Slot { bytes, content: Content::Deferred(deferred.clone(), at) };
        Self { rows, schema, slots: sizes.into_iter().enumerate().map(slot).collect() }
    }

    pub fn bytes(&self) -> usize {
        self.slots.iter().map(|slot| slot.bytes).sum()
    }

    pub(super) fn is_at_hand(&self) -> bool {
        self.slots.iter().all(|slot| slot.at_hand().is_some())
    }

    /// For the last use of its columns.
    pub fn load(&self) -> Result<DataFrame> {
        self.frame(false)
    }

    /// For a use that others may follow.
    pub fn study(&self) -> Result<DataFrame> {
        self.frame(true)
    }

    fn frame(&self, is_studied: bool) -> Result<DataFrame> {
        let mut columns: Vec<_> = self.slots.iter().map(|slot| slot.at_hand().cloned()).collect();
        let mut wanted = IndexMap::<_, (&Deferred, Vec<_>)>::new();
        for (nth, slot) in self.slots.iter().enumerate().filter(|(nth, _)| columns[*nth].is_none()) {
            if let Content::Deferred(deferred, at) = &slot.content {
                wanted.entry(Arc::as_ptr(deferred)).or_insert((deferred, Vec::new())).1.push((*at, nth));
            }
        }
        for (deferred, mut slots) in wanted.into_values() {
            slots.sort_unstable();
            let copies = || slots.chunk_by(|a, b| a.0 == b.0);
            let read = deferred.read(&copies().map(|copies| copies[0].0).collect::<Vec<_>>(), is_studied)?;
            for (copies, values) in copies().zip(read) {
                copies.iter().for_each(|&(_, nth)| columns[nth] = Some(values.clone()));
            }
        }
        let named = columns.into_iter().flatten().zip(self.schema.iter_names());
        Ok(DataFrame::new(self.rows, named.map(|(values, name)| values.with_name(name.clone())).collect())?)
    }

    /// The columns at some positions, under the names of `schema`.
    pub(super) fn arranged(&self, positions: &[usize], schema: &SchemaRef) -> Self {
        let slots = positions.iter().map(|&at| self.slots[at].clone()).collect();
        Self { rows: self.rows, schema: schema.clone(), slots }
    }

    /// Those of the columns that it has, in this order.
    pub fn narrowed<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Self {
        self.renamed(names.into_iter().map(|name| (name, name)))
    }

    /// As [`Self::narrowed`], each under a new name. Of two with the same, the first stays.
    pub fn renamed<'a>(&self, pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let (mut positions, mut schema) = (Vec::new(), Schema::default());
        for (old, new) in pairs {
            if let Some((at, _, dtype)) = self.schema.get_full(old).filter(|_| !schema.contains(new)) {
                schema.insert(new.into(), dtype.clone());
                positions.push(at);
            }
        }
        self.arranged(&positions, &Arc::new(schema))
    }

    fn at(&self, positions: &[usize]) -> Self {
        self.narrowed(positions.iter().filter_map(|&at| Some(self.schema.get_at_index(at)?.0.as_str())))
    }

    /// With the columns of another batch of the same rows, each in the place of its namesake or else at the end.
    pub fn beside(&self, other: &Self) -> Self {
        let (mut schema, mut slots) = ((*self.schema).clone(), self.slots.to_vec());
        for ((name, dtype), slot) in other.schema.iter().zip(other.slots.iter().cloned()) {
            match schema.index_of(name) {
                Some(at) => slots[at] = slot,
                None => slots.push(slot),
            }
            schema.insert(name.clone(), dtype.clone());
        }
        Self { rows: self.rows, schema: Arc::new(schema), slots: slots.into() }
    }

    /// The rows for which `mask` is true. A deferred column stays so.
    pub fn filtered(&self, mask: BooleanChunked, store: &Arc<Store>) -> Result<Self> {
        let rows = mask.num_trues();
        if rows == self.rows {
            return Ok(self.clone());
        } else if rows == 0 {
            return store.hold(DataFrame::empty_with_arc_schema(self.schema.clone()));
        }
        let (held, deferred): (Vec<_>, Vec<_>) = (0..self.slots.len()).partition(|&at| self.slots[at].is_held());
        let is_thinned = 2 * rows < self.rows;
        let filter =
            move |values: &Column| values.filter(&mask).map(|kept| if is_thinned { compacted(kept) } else { kept });
        let held = store.hold(chosen(&self.at(&held).load()?, rows, &filter)?)?;
        if deferred.is_empty() {
            return Ok(held);
        }
        let both = held.beside(&self.at(&deferred).choosing(rows, filter, store));
        Ok(both.narrowed(self.schema.iter_names().map(PlSmallStr::as_str)))
    }

    /// As [`chosen`], but deferred.
    fn choosing(
        self,
        rows: usize,
        choose: impl Fn(&Column) -> PolarsResult<Column> + Send + Sync + 'static,
        store: &Arc<Store>,
    ) -> Self {
        let sizes = self.slots.iter().map(|slot| slot.bytes.div_ceil(self.rows.max(1)) * rows).collect();
        Self::deferred(store, rows, self.schema.clone(), sizes, move |positions| {
            Ok(chosen(&self.at(positions).load()?, rows, &choose)?.into_columns())
        })
    }
}

/// Rows in memory, from which others are picked by their numbers.
pub struct Pickable {
    frame: DataFrame,
    /// The same, if the budget has room for them to outlast the step.
    held: Option<Batch>,
    store: Arc<Store>,
}

impl Pickable {
    pub fn new(mut frame: DataFrame, store: &Arc<Store>) -> Self {
        frame.rechunk_mut_par();
        Self { held: store.hold_in_memory(&frame), frame, store: store.clone() }
    }

    /// A null gives a row of nulls. The rows are deferred where they can be, since their numbers take less room.
    pub fn pick(&self, rows: IdxCa) -> Result<Batch> {
        let count = rows.len();
        let Some((held, share)) = self.held.clone().zip(self.store.reserve(size_of::<IdxSize>() * count)) else {
            return self.store.hold(chosen(&self.frame, count, |values| values.take(&rows))?);
        };
        let take = move |values: &Column| {
            let _held_meanwhile = &share;
            values.take(&rows)
        };
        Ok(held.choosing(count, take, &self.store))
    }
}

/// The `rows` that `choose` takes from each column.
fn chosen(frame: &DataFrame, rows: usize, choose: impl Fn(&Column) -> PolarsResult<Column>) -> Result<DataFrame> {
    Ok(DataFrame::new(rows, frame.columns().iter().map(choose).collect::<PolarsResult<_>>()?)?)
}
