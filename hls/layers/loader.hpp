// How weights enter a core: a load is gathered and checked whole, and only then sent on.
//
// A load is BEGIN with its bank, 4 x WORDS pieces of DATA, and END with its bank again. Its last
// word is Fletcher's two sums of the others, of 32 bits each, the first begun at IDENTITY.
#ifndef PG_LOADER_HPP
#define PG_LOADER_HPP
#include "jobs.hpp"

namespace pg {

typedef ap_uint<18> piece_t;  // its kind above 16 bits

// In:   nothing. The host writes a piece to `word`, with bit 18 unlike the last time.
// Out:  after a reset the pieces of the core's own load; then the host's.
// Rate: a piece a clock. Cost: a ROM of PIECES x 18 bits.
// C:    PIECES; boot(piece).
template <class C> struct weight_port {
  cycle<C::PIECES> played;
  bool booting = true, toggle = false;

  bool step(hls::stream<piece_t>& pieces, ap_uint<19> word) {
#pragma HLS INLINE
    if (booting) {
      pieces.write(C::boot(played.index));
      booting = !played.advance();
      return true;
    }
    if (word[18] == toggle) return false;
    toggle = !toggle;
    pieces.write(word);
    return true;
  }
};

// In:   pieces. None is taken while a load is being sent on.
// Out:  for each bank of a sound load: that bank, then each kernel's words on one of `Words`, which
//       are all load_word_t.
// Rate: a piece or a word a clock. Cost: a RAM of WORDS x 64 bits.
// C:    BANKS; WORDS; IDENTITY; start(kernel), its first word, and one more for the end; BOOTS, if
//       the first load is the core's own and is not counted.
template <class C, class... Words> struct loader {
  enum { DATA, BEGIN, END, EVERY_BANK = 0xffff };
  typedef ap_uint<32> count_t;

  ram<load_word_t, C::WORDS> staged;
  piece_t piece = 0;
  ap_uint<48> lower = 0;
  count_t first_sum = 0, second_sum = 0;
  ap_uint<bits_for(4 * C::WORDS)> gathered = 0;
  ap_uint<16> named = 0;
  bool held = false, open = false, sound = false, in_sums = false, complete = false;

  cycle<C::WORDS - 1> word;
  bank_t bank = 0;
  bool sending = false, requested = false, booting = C::BOOTS;
  count_t accepted = 0, refused = 0, checksum = 0;

  bool step(hls::stream<piece_t>& pieces, hls::stream<bank_t>& requests,
            hls::stream<Words>&... words, count_t& loads_accepted, count_t& loads_refused,
            ap_uint<1>& loader_ready, count_t& weights_checksum) {
#pragma HLS INLINE
    const bool sends = sending, gathers = held && !sending;
    const bool takes = !sending && !pieces.empty();
    if (sends && requested) {
      send<0>(staged.read(word.index), words...);
      if (word.advance()) next_bank();
    } else if (sends) {
      requests.write(bank);
      requested = true;
    }
    if (gathers) gather();
    if (takes) piece = pieces.read();
    held = takes || (held && sends);
    loads_accepted = accepted;
    loads_refused = refused;
    weights_checksum = checksum;
    loader_ready = !sending && !booting;  // so that it is also 0 until the first step has come through
    return sends || gathers || takes;
  }

  template <int Kernel> void send(load_word_t) {}
  template <int Kernel, class... Others>
  void send(load_word_t value, hls::stream<load_word_t>& own, hls::stream<Others>&... others) {
#pragma HLS INLINE
    if (word.index >= C::start(Kernel) && word.index < C::start(Kernel + 1)) own.write(value);
    send<Kernel + 1>(value, others...);
  }

  void next_bank() {
#pragma HLS INLINE
    requested = false;
    sending = named == EVERY_BANK && bank != C::BANKS - 1;
    ++bank;
    checksum = second_sum;
    accepted += !sending && !booting;
    booting = booting && sending;
  }

  void gather() {
#pragma HLS INLINE
    const ap_uint<16> value = piece;
    const ap_uint<2> kind = piece >> 16, part = gathered;
    if (kind == BEGIN) {
      refused += open;
      named = value;
      first_sum = C::IDENTITY;
      second_sum = gathered = 0;
      open = true;
      sound = value < C::BANKS || value == EVERY_BANK;
      in_sums = complete = false;
    } else if (kind == END) {
      sending = open && sound && complete && value == named;
      refused += !sending;
      bank = named == EVERY_BANK ? bank_t(0) : bank_t(named);
      open = false;
    } else if (!open || complete) {
      sound = false;
    } else {
      if (part == 3) staged.write(gathered >> 2, concat(value, lower));
      lower = concat(value, lower) >> 16;
      if (in_sums) {
        const count_t sum = part[1] ? second_sum : first_sum;
        sound = sound && value == (part[0] ? ap_uint<16>(sum >> 16) : ap_uint<16>(sum));
      } else {
        second_sum += first_sum;  // of the pieces before, so that the two adders work side by side
        first_sum += value;
      }
      in_sums = in_sums || gathered == 4 * (C::WORDS - 1) - 1;
      complete = gathered == 4 * C::WORDS - 1;
      ++gathered;
    }
  }
};

}  // namespace pg
#endif
