//! The elements that the standard containers' iterators refer to.

use std::sync::Arc;

use super::layout::{unconstructed, value_offset};
use super::{libcxx, libstdcxx};
use crate::debuginfo::{Kind, Type};
use crate::inspect::object::Object;
use crate::inspect::{Result, fail};
use crate::target::Address;

#[derive(Clone, Copy)]
enum Position {
    /// At an element among others that lie side by side.
    Contiguous,
    Element,
    /// At a node whose value follows so many bytes.
    Node(u64),
    /// Just after the element of another iterator, which it holds.
    Reversed,
}

impl<'a> Object<'a> {
    /// What an iterator's pointer points at, and the field that holds it.
    fn position(&self) -> Option<(Position, &'static [&'static str])> {
        use Position::{Contiguous, Element, Node, Reversed};
        let template = self.ty.record().filter(|record| record.name.contains("iter")).and(self.ty.template())?;
        let name = template.standard_name().or(template.name.strip_prefix("__gnu_cxx::"))?.replace("const_", "");
        Some(match name.as_str() {
            "__normal_iterator" => (Contiguous, &["_M_current"]),
            "__wrap_iter" => (Contiguous, &["__i_", "__i"]),
            "_Deque_iterator" | "__deque_iterator" => (Element, &["_M_cur", "__ptr_"]),
            "_List_iterator" => (Node(libstdcxx::LIST_LINKS), &["_M_node"]),
            "_Rb_tree_iterator" => (Node(libstdcxx::TREE_LINKS), &["_M_node"]),
            "_Fwd_list_iterator" | "__detail::_Node_iterator" => (Node(libstdcxx::SINGLE_LINK), &["_M_node", "_M_cur"]),
            "__list_iterator" => (Node(libcxx::LIST_LINKS), &["__ptr_"]),
            "__forward_list_iterator" => (Node(libcxx::FORWARD_LINK), &["__ptr_"]),
            "__tree_iterator" | "__map_iterator" => (Node(libcxx::TREE_LINKS), &["__ptr_"]),
            "__hash_iterator" | "__hash_map_iterator" => (Node(libcxx::HASH_LINKS), &["__node_"]),
            "reverse_iterator" => (Reversed, &["current"]),
            _ => return None,
        })
    }

    /// The plain pointer of an iterator that can be moved like one.
    pub(super) fn iterator_pointer(&self) -> Option<Self> {
        let (Position::Contiguous, fields) = self.position()? else { return None };
        self.nested_any(fields).ok().filter(|pointer| matches!(pointer.ty.kind, Kind::Pointer(_)))
    }

    /// What an iterator's own `operator*` gives. `None` if it is no iterator.
    pub(super) fn iterated_type(&self) -> Option<Result<Arc<Type>>> {
        self.position()?;
        let methods = self.with_bases().into_iter().filter_map(|class| class.ty.record().cloned());
        let star = methods.flat_map(|record| record.methods.clone()).find(|method| method.name() == "operator*");
        Some(match star.map(|star| star.result().resolve().map(|ty| ty.kind.clone())) {
            Some(Ok(Kind::Reference(element))) => element.resolve().map_err(Into::into),
            _ => fail(format!("the debug information does not say what {} refers to", self.ty.name)),
        })
    }

    /// The element of an iterator, or `None` at an end that can be told from one. `None` outside if it is no iterator.
    pub fn iterated(&self) -> Option<Result<Option<Self>>> {
        let ((position, fields), ty) = (self.position()?, self.iterated_type()?);
        let element = || {
            let (ty, inner) = (ty?, self.nested_any(fields)?);
            let address = match position {
                Position::Reversed => inner.previous(&ty)?,
                Position::Contiguous | Position::Element => Some(inner.pointer()?),
                Position::Node(links) => self.value_in(inner.pointer()?, links, &ty)?,
            };
            Ok(address.filter(|address| address.0 != 0).map(|address| self.at(ty, address)))
        };
        Some(element())
    }

    /// Whether it is at an end, or holds junk.
    pub fn is_iterator_to_nothing(&self) -> bool {
        self.iterated()
            .is_some_and(|element| element.map_or_else(|it| Err(it) == unconstructed::<()>(), |it| it.is_none()))
    }

    /// The end of a tree is a part of the container that looks like a node.
    fn value_in(&self, node: Address, links: u64, ty: &Type) -> Result<Option<Address>> {
        let word = |at: Address, offset| self.link(at.plus(offset));
        let is_end = match links {
            _ if node.0 == 0 => true,
            // The root is its parent's parent too, but is black.
            libstdcxx::TREE_LINKS => {
                let above = word(node, libstdcxx::TREE_PARENT)?;
                word(node, 0)?.0 as u32 == 0 && (above.0 == 0 || word(above, libstdcxx::TREE_PARENT)? == node)
            }
            // The end has no parent, so that word is whatever follows it.
            libcxx::TREE_LINKS => {
                let above = word(node, libcxx::TREE_PARENT)?;
                word(above, 0) != Ok(node) && word(above, 8) != Ok(node)
            }
            _ => false,
        };
        Ok((!is_end).then(|| node.plus(value_offset(links, ty))))
    }

    /// The address of the element before that of this iterator or pointer.
    fn previous(&self, ty: &Type) -> Result<Option<Address>> {
        let pointer =
            Some(self.clone()).filter(|it| matches!(it.ty.kind, Kind::Pointer(_))).or(self.iterator_pointer());
        match pointer.zip(ty.size) {
            Some((pointer, size)) => Ok(Some(pointer.pointer()?.plus(-(size as i64)))),
            None => fail("hpd reads a reverse iterator only over elements that lie side by side"),
        }
    }
}
