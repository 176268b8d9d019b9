//! The size above which Open MPI's own transports make a standard send wait for its receive.

use crate::target::{Address, Target};

/// In `opal_class_t`.
const INSTANCE_SIZE: i64 = 56;
/// In `mca_base_component_t`.
const COMPONENT_TYPE: i64 = 40;
const COMPONENT_NAME: i64 = 84;
const MAX_TRANSPORTS: usize = 256;

/// `None` unless messages go through its `ob1` layer, and every structure is laid out as in Open MPI 2 to 5.
pub(super) fn of_open_mpi(target: &dyn Target) -> Option<u64> {
    let modules = target.modules();
    let (base, library) = (modules.named("libopen-pal")?, modules.0.iter().find(|it| it.is_mpi_library())?);
    let word = |address: Address| target.read_word(address).ok();
    let says =
        |address: Address, wanted: &[u8; 4]| word(address).is_some_and(|it| it.to_le_bytes().starts_with(wanted));
    let layer = library.symbol("mca_pml_base_selected_component")?;
    if !says(layer.plus(COMPONENT_TYPE), b"pml\0") || !says(layer.plus(COMPONENT_NAME), b"ob1\0") {
        return None;
    }
    // These two are larger in a build for debugging.
    let size_of = |class| word(base.symbol(class)?.plus(INSTANCE_SIZE)).map(|size| size as i64);
    let (object, item) = (size_of("opal_object_t_class")?, size_of("opal_list_item_t_class")?);
    let head = base.symbol("mca_btl_base_modules_initialized")?.plus(object);
    let (mut at, mut largest) = (head, None);
    for _ in 0..MAX_TRANSPORTS {
        at = Address(word(at.plus(object))?);
        if at == head {
            return largest;
        }
        let (component, transport) = (Address(word(at.plus(item))?), Address(word(at.plus(item + 8))?));
        if !says(component.plus(COMPONENT_TYPE), b"btl\0") || word(transport)? != component.0 {
            return None;
        }
        largest = largest.max(Some(word(transport.plus(8))?));
    }
    None
}
