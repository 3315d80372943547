//! How a model's machines divide the classes, and where their coefficients are kept.
//!
//! Coefficients form a table with a column for each support vector, as in LIBSVM.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scheme {
    /// One machine. With two classes, it is positive for the second.
    Single,
    /// A machine for each pair of classes, positive for the first. A support vector has a row for each other class.
    OneVsOne(usize),
    /// A machine, and a row, for each class.
    OneVsRest(usize),
}

/// The classes on each side of one machine.
#[derive(Clone, Copy)]
pub(super) struct Contest {
    pub positive: usize,
    /// `None` stands for all the others.
    pub negative: Option<usize>,
}

impl Scheme {
    pub fn new(classes: usize, one_vs_rest: bool) -> Self {
        match classes {
            ..=2 => Self::Single,
            _ if one_vs_rest => Self::OneVsRest(classes),
            _ => Self::OneVsOne(classes),
        }
    }

    pub fn machines(self) -> usize {
        match self {
            Self::Single => 1,
            Self::OneVsOne(classes) => classes * (classes - 1) / 2,
            Self::OneVsRest(classes) => classes,
        }
    }

    pub fn coefficient_rows(self) -> usize {
        match self {
            Self::OneVsOne(classes) => classes - 1,
            _ => self.machines(),
        }
    }

    pub(super) fn contests(self) -> Vec<Contest> {
        match self {
            Self::Single => vec![Contest { positive: 1, negative: None }],
            Self::OneVsOne(classes) => (0..classes)
                .flat_map(|positive| {
                    (positive + 1..classes).map(move |other| Contest { positive, negative: Some(other) })
                })
                .collect(),
            Self::OneVsRest(classes) => (0..classes).map(|positive| Contest { positive, negative: None }).collect(),
        }
    }

    /// The row in which a support vector of `class` keeps its coefficient for this contest.
    pub(super) fn row(self, contest: Contest, class: usize) -> usize {
        match (self, contest.negative) {
            (Self::Single, _) => 0,
            (_, Some(negative)) if class == contest.positive => negative - 1,
            _ => contest.positive,
        }
    }

    /// The machine that a row belongs to, for a support vector of `class`.
    pub(super) fn machine(self, row: usize, class: usize) -> usize {
        let Self::OneVsOne(classes) = self else { return row };
        let (first, second) = if row < class { (row, class) } else { (class, row + 1) };
        first * (2 * classes - first - 1) / 2 + second - first - 1
    }
}
