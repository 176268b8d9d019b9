//! The prototypes of common library functions, which have no debug information to give them.

use std::sync::Arc;

use crate::debuginfo::Type;
use crate::inspect::number::Number;

pub(super) struct Prototype {
    pub result: Arc<Type>,
    /// All its arguments are doubles. Any other function takes them as they come.
    pub takes_doubles: bool,
}

const MATHS: &str = "acos acosh asin asinh atan atan2 atanh cbrt ceil cos cosh erf erfc exp exp2 expm1 floor fma fmax \
                     fmin fmod hypot lgamma log log10 log1p log2 pow round sin sinh sqrt tan tanh tgamma trunc";
const DOUBLE: &str = "atof strtod drand48 MPI_Wtime MPI_Wtick omp_get_wtime omp_get_wtick";
const INT: &str = "atoi close fflush fprintf fputs getpid getppid gettid memcmp omp_in_parallel printf putchar puts \
                   rand sched_getcpu setenv sleep snprintf sprintf strcasecmp strcmp strncmp system tolower toupper usleep";
const LONG: &str = "atol labs malloc_usable_size random read strlen strnlen strtol sysconf time write";
const TEXT: &str = "getcwd getenv strchr strcpy strdup strerror strrchr strsignal strstr";
const POINTER: &str = "calloc fopen malloc memcpy memmove memset realloc";
const VOID: &str = "free malloc_stats omp_set_num_threads srand";

pub(super) fn prototype(name: &str) -> Option<Prototype> {
    let is_in = |list: &str| list.split(' ').any(|known| known == name);
    let result = match name {
        _ if is_in(MATHS) || is_in(DOUBLE) => Number::double(0.0).ty(),
        _ if is_in(INT) || name.starts_with("omp_get_") && !name.ends_with('_') => Number::integer(0, 4, true).ty(),
        // Those that convert handles, and those for addresses, return other things.
        _ if name.starts_with("MPI_") && !name.contains("2c") && !name.starts_with("MPI_Aint") => {
            Number::integer(0, 4, true).ty()
        }
        _ if is_in(LONG) => Number::long(0).ty(),
        _ if is_in(TEXT) => Type::pointer_to(Type::char()),
        _ if is_in(POINTER) => Type::pointer_to(Type::void()),
        _ if is_in(VOID) => Type::void(),
        _ => return None,
    };
    Some(Prototype { result, takes_doubles: is_in(MATHS) })
}
