// The other ways to use an hls::stream, made of empty, full, read and write. Included in its body.
void read(T& beat) { beat = read(); }
void operator>>(T& beat) { beat = read(); }
void operator<<(const T& beat) { write(beat); }
bool read_nb(T& beat) {
  if (empty()) return false;
  beat = read();
  return true;
}
bool write_nb(const T& beat) {
  if (full()) return false;
  write(beat);
  return true;
}
