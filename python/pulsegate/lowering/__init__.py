"""HLS C++ to pipelined Verilog: clang, then a dataflow graph, a schedule and a module a kernel."""

from .core_rtl import check_kernels, vitis_advice, write_verilog

__all__ = ["check_kernels", "vitis_advice", "write_verilog"]
