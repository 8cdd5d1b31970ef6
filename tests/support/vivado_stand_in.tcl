# A stand-in for Vivado, to test the project's script. It synthesises nothing: it checks that the
# files, ports and nets that the script and its constraints name exist, and writes an empty
# bitstream. STAND_IN_SLACK is the slack that it reports.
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
proc get_property {name object} {return $::env(STAND_IN_SLACK)}
proc write_bitstream {force path} {close [open $path w]}
proc quit {} {exit 0}
foreach name {
  create_project set_msg_config set_property get_files synth_design opt_design place_design
  route_design phys_opt_design write_checkpoint report_timing_summary report_utilization report_io
  report_control_sets report_clock_utilization report_route_status report_drc report_power
  create_clock get_clocks get_pins get_cells get_timing_paths set_false_path set_max_delay
  set_input_delay set_clock_groups
} {proc $name {args} {}}

if {[catch {source [lindex $argv end]} message]} {
  puts "ERROR: $message"
  exit 1
}
