# A stand-in for AMD's HLS tools, to test how pulsegate runs them. It synthesises nothing.
# It takes the real command lines, runs the script with the commands and options that UG1399
# documents, and leaves made-up reports where the tools would leave theirs.
# STAND_IN_VERILOG names a folder to pass off as its RTL, and STAND_IN_FAULT what goes wrong.
set tool [lindex $argv 0]
set usage [expr {$tool eq "vitis-run" ? "--mode hls --tcl" : "-f"}]
if {[lrange $argv 1 end-1] ne $usage} {error "usage: $tool $usage SCRIPT"}
set fault $env(STAND_IN_FAULT)

# Defines a command with these flags, these options that take a value, and so many operands.
proc command {name flags options count body} {
  proc $name args [format {
    global tool fault env top solution period
    set operands {}
    while {[llength $args]} {
      set args [lassign $args word]
      if {$word in {%s}} {set given($word) 1
      } elseif {$word in {%s}} {set args [lassign $args given($word)]
      } elseif {[string match -* $word]} {error "unknown option $word"
      } else {lappend operands $word}
    }
    if {[llength $operands] != %d} {error "wrong operands: $operands"}
    set operand [lindex $operands 0]
    puts "INFO: %s $operands"
    %s
  } $flags $options $count $name $body]
}
proc write {path text} {
  file mkdir [file dirname $path]
  set file [open $path w]
  puts $file $text
  close $file
}

command open_project -reset {} 1 {set solution $operand}
command set_top {} {} 1 {set top $operand}
command add_files -tb -cflags 1 {if {![file exists $operand]} {error "no file $operand"}}
command open_solution -reset [expr {$tool eq "vivado_hls" ? "" : "-flow_target"}] 1 {
  append solution /$operand
}
command set_part {} {} 1 {}
command create_clock {} {-period -name} 0 {set period $given(-period)}
command config_rtl {} -reset 0 {}
command csim_design -O {} 0 {
  if {$fault eq "csim"} {error "CSim failed with errors."}
  if {$fault eq "silent error"} {puts "ERROR: \[HLS 200-70\] no licence"}
  if {$fault eq "no report"} exit
  if {$fault eq "hang"} {exec sleep 600 &; puts waiting; flush stdout; after 600000}
}
command csynth_design {} {} 0 {
  set area {<LUT>%d</LUT><FF>%d</FF><DSP>%d</DSP><BRAM_18K>%d</BRAM_18K>}
  write $solution/syn/report/${top}_csynth.xml "<profile>
    <ReportVersion><Version>[expr {$fault eq {old} ? {2020.2} : {stand-in}}]</Version></ReportVersion>
    <UserAssignments>
      <TargetClockPeriod>$period</TargetClockPeriod><ClockUncertainty>2.70</ClockUncertainty>
    </UserAssignments>
    <PerformanceEstimates>
      <SummaryOfTimingAnalysis>
        <EstimatedClockPeriod>[expr {$fault eq {timing} ? 8 : 5}]</EstimatedClockPeriod>
      </SummaryOfTimingAnalysis>
      <SummaryOfOverallLatency><Worst-caseLatency>undef</Worst-caseLatency></SummaryOfOverallLatency>
      <SummaryOfLoopLatency>
        <lanes><PipelineII>[expr {$fault eq {ii} ? 2 : 1}]</PipelineII></lanes>
      </SummaryOfLoopLatency>
    </PerformanceEstimates>
    <AreaEstimates>
      <Resources>[format $area [expr {$fault eq {luts} ? 106400 : $fault eq {huge} ? 106401 : 11}] 22 [expr {$fault eq {size} ? 221 : 3}] 5]</Resources>
      <AvailableResources>[format $area 53200 106400 220 280]</AvailableResources>
    </AreaEstimates></profile>"
  file copy $env(STAND_IN_VERILOG) $solution/syn/verilog
  if {$fault eq "ram reset"} {
    write $solution/syn/verilog/${top}_cells_RAM_AUTO_1R1W.v "module ${top}_cells_RAM_AUTO_1R1W
      #(parameter DataWidth = 16, AddressRange = 4096) ();
      reg \[AddressRange-1:0\] written = {AddressRange{1'b0}}; endmodule"
  }
}
command export_design {} {-format -vendor -library -version} 0 {
  if {$fault eq "date"} {
    puts "bad lexical cast: source type value could not be interpreted as target"
    error "Failed to generate IP."
  }
  write $solution/impl/ip/component.xml <component/>
  if {$fault eq "registers"} {
    write $solution/impl/ip/drivers/x${top}_hw.h "#define XTOP_CONTROL_ADDR_DESIGN_ID_DATA 0x18"
  }
}

source [lindex $argv end]
error "the script did not exit, so the tool would wait at its prompt"
