# A stand-in for Vivado, to test the project's script. It synthesises nothing: it checks that the
# files, ports and nets that the script and its constraints name exist, and writes a made-up
# bitstream. STAND_IN_SLACK is the slack that it reports, and after a second placement any next.
if {[lrange $argv 0 end-1] ne "-mode batch -nolog -source"} {error "unknown options: $argv"}

proc text {path} {
  set file [open $path]
  try {return [read $file]} finally {close $file}
}
proc get_ports {pattern} {
  set name [string map {* {\w+}} [lindex [split [lindex $pattern 0] {[}] 0]]
  if {![regexp "(input|output) +(wire|reg)\[^,\]* $name\\M" [text pulsegate_board.v]]} {
    error "no port $pattern"
  }
}
proc get_nets {args} {
  if {[llength $args] == 1 && ![regexp "wire +$args;" [text pulsegate_board.v]]} {
    error "no net $args"
  }
}
foreach name {read_verilog add_files} {proc $name {path} {text $path}}
proc read_xdc {path} {uplevel #0 [list source $path]}
proc get_property {name object} {lindex $::env(STAND_IN_SLACK) [expr {$::placed > 1 ? "end" : 0}]}
proc place_design {args} {incr ::placed}
proc write_bitstream {force path} {
  set file [open $path wb]
  puts -nonewline $file [binary format H26 00090ff00ff00ff00ff0000001]
  foreach {key value} {a pulsegate_board b 7z010clg400 c 2025/01/01 d 12:00:00} {
    puts -nonewline $file [binary format aSa*x $key [expr {[string length $value] + 1}] $value]
  }
  puts -nonewline $file [binary format aII* e 12 {0xffffffff 0xaa995566 0x30008001}]
  close $file
}

# A block design: a pin's cell must exist, a pin of the core must be in its Verilog, and each bus
# must be joined once.
proc create_bd_cell {args} {
  set ::cells([lindex $args end]) [lindex $args end-1]
  return [lindex $args end]
}
proc get_bd_pins {path} {
  lassign [split $path /] cell pin
  set kind $::cells($cell)
  if {$cell eq "core" && ![regexp "wire (\\S+ )?${pin}(_TDATA|_ARADDR)?\\M" [text verilog/$kind.v]]} {
    error "the core has no $pin"
  }
  return $path
}
interp alias {} get_bd_intf_pins {} get_bd_pins
proc connect_bd_intf_net {args} {
  foreach bus $args {if {[incr ::joined($bus)] > 1} {error "$bus is joined twice"}}
  puts "joined $args"
}
proc make_wrapper {args} {
  file mkdir [set folder vivado_project/overlay.gen/sources_1/bd/system/hw_handoff]
  close [open $folder/system.hwh w]
  return $folder/system.hwh
}
proc quit {} {exit 0}
foreach name {
  create_project set_msg_config set_property get_files synth_design opt_design
  route_design phys_opt_design write_checkpoint report_timing_summary report_utilization report_io
  report_control_sets report_clock_utilization report_route_status report_drc report_power
  create_clock get_clocks get_pins get_cells get_timing_paths set_false_path set_max_delay
  set_input_delay set_clock_groups create_bd_design get_ipdefs apply_bd_automation get_bd_cells
  connect_bd_net assign_bd_address get_bd_addr_spaces get_bd_addr_segs validate_bd_design
  save_bd_design generate_target
} {proc $name {args} {}}

if {[catch {source [lindex $argv end]} message]} {
  puts "ERROR: $message"
  exit 1
}
