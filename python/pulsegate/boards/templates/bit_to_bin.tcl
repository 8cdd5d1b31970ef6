# Linux's FPGA manager takes the bitstream with no header, and with each word's bytes reversed.
proc bit_to_bin {path} {
  set file [open $path rb]
  set bit [read $file]
  close $file
  for {set at 13} {[string index $bit $at] ne "e"} {incr at [expr {3 + $length}]} {
    if {[binary scan $bit @${at}xSu length] != 1} {error "$path is not a bitstream"}
  }
  binary scan $bit @${at}x5I* words
  while {[llength $words] % 8} {lappend words 0x20000000}
  set file [open $path.bin wb]
  puts -nonewline $file [binary format i* $words]
  close $file
}
