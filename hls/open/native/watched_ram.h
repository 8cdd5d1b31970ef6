// The body of pg::ram in the emulator that looks for faults; see pulsegate/firmware/ram_watch.py.
// A word that was never written reads as noise, as it does in hardware after a reset.
T cells[Depth];
bool written[Depth];

T read(unsigned at, const char* file = __builtin_FILE(), int line = __builtin_LINE()) const {
  if (at < Depth && written[at]) return cells[at];
  native::note(at >= Depth, file, line);
  return native::noise();
}
void write(unsigned at, T value, const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
  if (at >= Depth) return native::note(true, file, line);
  cells[at] = value;
  written[at] = true;
}
