//! What a launcher tells a rank through its environment.

use serde::{Deserialize, Serialize};

use crate::debuginfo::MpiFlavour;

/// Each launcher's rank and size, most trusted first: an inner launcher inherits an outer one's.
const VARIABLES: [(&str, Option<&str>); 9] = [
    ("OMPI_COMM_WORLD_RANK", Some("OMPI_COMM_WORLD_SIZE")),
    ("PMI_RANK", Some("PMI_SIZE")),
    // Hydra's -pmi-port.
    ("PMI_ID", None),
    ("PMIX_RANK", Some("PMIX_SIZE")),
    ("PALS_RANKID", Some("PALS_NRANKS")),
    ("FLUX_TASK_RANK", Some("FLUX_JOB_SIZE")),
    ("JSM_NAMESPACE_RANK", Some("JSM_NAMESPACE_SIZE")),
    ("ALPS_APP_PE", None),
    ("SLURM_PROCID", Some("SLURM_NTASKS")),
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
        self.read_expecting(None, variable)
    }

    /// `asked` is the size on the launcher's command line. It counts for more than what an outer launcher has left.
    pub fn read_expecting(
        &self,
        asked: Option<u32>,
        variable: impl Fn(&str) -> Option<String>,
    ) -> (Option<u32>, Option<u32>) {
        let number = |name: &str| variable(name)?.trim().parse().ok();
        let first_set = VARIABLES.iter().position(|(rank, _)| number(rank).is_some());
        let rank = self.rank_env.as_deref().map_or_else(|| number(VARIABLES[first_set?].0), number);
        let own_size = first_set.and_then(|index| number(VARIABLES[index].1?));
        let any_size =
            || VARIABLES[first_set.unwrap_or(0)..].iter().chain(&VARIABLES).find_map(|(_, size)| number((*size)?));
        let size = || own_size.or(asked.filter(|&asked| asked > 0)).or_else(any_size);
        (rank, self.size_env.as_deref().map_or_else(size, number))
    }
}

/// The ways of joining the job that a launcher offers a rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Offer {
    pmi: bool,
    pmix: bool,
    /// A batch system's own, which either library may have been built for, or one that Intel MPI is told to load.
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
            other: any(&["PALS_RANKID", "FLUX_TASK_RANK", "ALPS_APP_PE", "PMI_CONTROL_PORT", "I_MPI_PMI_LIBRARY"])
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
        let in_allocation =
            |name: &str| [("PMI_ID", "2"), nested[0], nested[1]].iter().find(|it| it.0 == name).map(|it| it.1.into());
        assert_eq!(RankVariables::default().read_expecting(Some(3), in_allocation), (Some(2), Some(3)));
    }
}
