"""Reads BOINC's plan_class_spec.xml. What its tags mean is the kernel's business."""

from schedlet.versions.classes import BoincClass, Classes, Tag
from schedlet.versions.xml_tree import Element, Source, read_xml


def load_classes(source: Source, *, unknown_versions_pass: bool = False) -> Classes:
    """The classes of a plan_class_spec.xml, given as a path or as bytes.

    Malformed XML, an unknown tag and a bad value are errors that name their line.
    """
    classes = [
        BoincClass._from_file(one.place, (Tag(it.name, it.text, it.place) for it in one.children))
        for one in read_xml(source, _check_structure).children
    ]
    return Classes(classes, unknown_versions_pass=unknown_versions_pass)


def _check_structure(root: Element) -> None:
    """Refuses whatever would otherwise go unread."""
    if root.name != "plan_classes":
        raise root.error(f"the root is <{root.name}>, not <plan_classes>")
    for plan_class in root.children:
        if plan_class.name != "plan_class":
            raise plan_class.error(f"<{plan_class.name}> stands outside a <plan_class>")
        for tag in plan_class.children:
            if tag.children:
                inner = tag.children[0].name
                raise tag.error(f"<{tag.name}> is not closed before <{inner}> opens")
        for element in (plan_class, *plan_class.children):
            if element.has_attributes:
                raise element.error(f"<{element.name}> takes no attributes")
    for element in (root, *root.children):
        if element.text:
            raise element.error(
                f"this <{element.name}> has text outside its tags: {element.text!r}"
            )
