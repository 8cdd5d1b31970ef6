"""Which names can go into generated C++ and Verilog as they are."""

import re

_CPP = """alignas alignof and and_eq asm auto bitand bitor bool break case catch char class compl
const const_cast constexpr continue decltype default delete do double dynamic_cast else enum
explicit export extern false float for friend goto if inline int long mutable namespace new noexcept
not not_eq nullptr operator or or_eq private protected public register reinterpret_cast return short
signed sizeof static static_assert static_cast struct switch template this throw true try typedef
typeid typename union unsigned using virtual void volatile while xor xor_eq"""
_TAKEN = frozenset([*_CPP.split(), "main", "pg", "hls", "std", "ap_int", "ap_uint", "ap_axiu"])


def name_fault(name: object) -> str | None:
    """Why it cannot name a core, a kernel, a stream, a register or a constant."""
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
        return f"the name {name!r} must be letters, digits and underscores, with a letter first"
    return f"the name {name} is taken in C++" if name in _TAKEN else None
