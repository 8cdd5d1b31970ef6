proc slack {check} {get_property SLACK [get_timing_paths $check]}
if {[slack -setup] < 0} {
  puts "Timing is not met: placing and routing again, with more effort"
  route_design -unroute
  place_design -directive ExtraTimingOpt
  phys_opt_design -directive AggressiveExplore
  route_design -directive AggressiveExplore
  phys_opt_design -directive AggressiveExplore
  report_timing_summary -file retried_timing.rpt
}
foreach check {-setup -hold} {
  if {[slack $check] < 0} {error "timing is not met: the $check slack is [slack $check] ns"}
}
