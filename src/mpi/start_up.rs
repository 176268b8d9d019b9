//! What a launcher tells a rank through its environment.

use serde::{Deserialize, Serialize};

use crate::debuginfo::MpiFlavour;

/// Each launcher's rank and size, most trusted first: an inner launcher inherits an outer one's.
const VARIABLES: [(&str, &str); 6] = [
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
    ("PMIX_RANK", "PMIX_SIZE"),
    ("PALS_RANKID", "PALS_NRANKS"),
    ("FLUX_TASK_RANK", "FLUX_JOB_SIZE"),
    ("SLURM_PROCID", "SLURM_NTASKS"),
];

/// The user's own names for those variables.
#[derive(Clone, Debug, Default, Serialize, Deserialize, clap::Args)]
pub struct RankVariables {
    /// The environment variable in which the launcher gives each process its rank
    #[arg(long, value_name = "NAME")]
    pub rank_env: Option<String>,
    /// The environment variable in which the launcher gives the job's size
    #[arg(long, value_name = "NAME")]
    pub size_env: Option<String>,
}

impl RankVariables {
    pub fn arguments(&self) -> impl Iterator<Item = String> {
        let named = [("rank-env", &self.rank_env), ("size-env", &self.size_env)];
        named.into_iter().filter_map(|(option, name)| Some(format!("--{option}={}", name.as_ref()?)))
    }

    /// The rank and the job's size, as far as an environment tells them.
    pub fn read(&self, variable: impl Fn(&str) -> Option<String>) -> (Option<u32>, Option<u32>) {
        let number = |name: &str| variable(name)?.trim().parse().ok();
        let first_set = VARIABLES.iter().position(|(rank, _)| number(rank).is_some());
        let rank = self.rank_env.as_deref().map_or_else(|| number(VARIABLES[first_set?].0), number);
        let any_size =
            || VARIABLES[first_set.unwrap_or(0)..].iter().chain(&VARIABLES).find_map(|(_, size)| number(size));
        (rank, self.size_env.as_deref().map_or_else(any_size, number))
    }
}

/// The ways of joining the job that a launcher offers a rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Offer {
    pmi: bool,
    pmix: bool,
    /// A batch system's own, which either library may have been built for.
    other: bool,
}

impl Offer {
    pub fn read(is_set: impl Fn(&str) -> bool) -> Self {
        let any = |names: &[&str]| names.iter().any(|name| is_set(name));
        let pmix = any(&["PMIX_NAMESPACE", "OMPI_COMM_WORLD_RANK"]);
        let pmi = any(&["PMI_FD", "PMI_PORT"]);
        Self {
            pmi,
            pmix,
            other: any(&["PALS_RANKID", "FLUX_TASK_RANK", "ALPS_APP_PE", "PMI_CONTROL_PORT"])
                || (pmi || pmix) && is_set("SLURM_STEP_ID"),
        }
    }

    /// Whether a rank finds its job. If not, it quietly runs as a job of size 1.
    pub fn suits(self, flavour: MpiFlavour, links_pmix: bool) -> bool {
        self.other
            || self.pmix && (flavour == MpiFlavour::OpenMpi || links_pmix)
            || self.pmi && flavour == MpiFlavour::Mpich
    }

    pub fn launcher(self) -> &'static str {
        match (self.pmi, self.pmix) {
            (true, _) => "speaks MPICH's PMI",
            (_, true) => "speaks Open MPI's PMIx",
            _ => "offers neither PMI nor PMIx",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_innermost_launcher_names_the_rank() {
        let read = |own: RankVariables, pairs: &[(&str, &str)]| {
            own.read(|name| pairs.iter().find(|pair| pair.0 == name).map(|pair| pair.1.to_owned()))
        };
        let nested = [("SLURM_PROCID", "0"), ("SLURM_NTASKS", "1"), ("PMI_RANK", "3"), ("PMI_SIZE", "8"), ("ME", "5")];
        assert_eq!(read(RankVariables::default(), &nested), (Some(3), Some(8)));
        assert_eq!(read(RankVariables { rank_env: Some("ME".into()), size_env: None }, &nested), (Some(5), Some(8)));
        assert_eq!(read(RankVariables::default(), &[("PMIX_RANK", "1"), ("SLURM_NTASKS", "2")]), (Some(1), Some(2)));
    }
}
