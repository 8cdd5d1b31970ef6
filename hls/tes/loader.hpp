// How weights enter a core: a load is gathered and checked whole, and only then sent on.
//
// A load is BEGIN with its channel, 4 x WORDS pieces of DATA, and END with its channel again. Its
// last word is Fletcher's two sums of the others, of 32 bits each, the first begun at IDENTITY.
#ifndef PG_TES_LOADER_HPP
#define PG_TES_LOADER_HPP
#include "formats.hpp"

namespace pg {
namespace tes {

typedef ap_uint<18> piece_t;  // its kind above 16 bits
enum { DATA, BEGIN, END };
const int EVERY_CHANNEL = 0xffff;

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
// Out:  for each channel of a sound load: that channel, then each kernel's words.
// Rate: a piece or a word a clock. Cost: a RAM of WORDS x 64 bits.
// C:    CHANNELS; WORDS; IDENTITY; where each kernel's words start: LOCATOR, DECODER, FILTERS, PEAK
//       and SETTINGS; BOOTS, if the first load is the core's own and is not counted.
template <class C> struct loader {
  static_assert(C::SETTINGS + SETTING_WORDS + 1 == C::WORDS, "the settings and the sums come last");
  typedef ap_uint<32> count_t;

  ram<word_t, C::WORDS> staged;
  piece_t piece = 0;
  ap_uint<48> lower = 0;
  count_t first_sum = 0, second_sum = 0;
  ap_uint<bits_for(4 * C::WORDS)> gathered = 0;
  ap_uint<16> named = 0;
  bool held = false, open = false, sound = false, in_sums = false, complete = false;

  cycle<C::WORDS - 1> word;
  channel_t channel = 0;
  bool sending = false, requested = false, booting = C::BOOTS;
  count_t accepted = 0, refused = 0;

  bool step(hls::stream<piece_t>& pieces, hls::stream<channel_t>& requests,
            hls::stream<word_t>& encoder, hls::stream<word_t>& locator,
            hls::stream<word_t>& decoder, hls::stream<word_t>& filters, hls::stream<word_t>& peak,
            hls::stream<word_t>& settings, count_t& loads_accepted, count_t& loads_refused,
            ap_uint<1>& loader_busy) {
#pragma HLS INLINE
    const bool sends = sending, gathers = held && !sending;
    const bool takes = !sending && !pieces.empty();
    if (sends && requested) {
      const int at = word.index;
      const word_t value = staged.read(at);
      if (at < C::LOCATOR) encoder.write(value);
      if (at >= C::LOCATOR && at < C::DECODER) locator.write(value);
      if (at >= C::DECODER && at < C::FILTERS) decoder.write(value);
      if (at >= C::FILTERS && at < C::PEAK) filters.write(value);
      if (at >= C::PEAK && at < C::SETTINGS) peak.write(value);
      const word_t addressed = concat(channel, ap_uint<32>(value));
      if (at >= C::SETTINGS) settings.write(word.last() ? addressed : value);
      if (word.advance()) next_channel();
    } else if (sends) {
      requests.write(channel);
      requested = true;
    }
    if (gathers) gather();
    if (takes) piece = pieces.read();
    held = takes || (held && sends);
    loads_accepted = accepted;
    loads_refused = refused;
    loader_busy = sending || booting;
    return sends || gathers || takes;
  }

  void next_channel() {
#pragma HLS INLINE
    requested = false;
    sending = named == EVERY_CHANNEL && channel != C::CHANNELS - 1;
    ++channel;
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
      sound = value < C::CHANNELS || value == EVERY_CHANNEL;
      in_sums = complete = false;
    } else if (kind == END) {
      sending = open && sound && complete && value == named;
      refused += !sending;
      channel = named == EVERY_CHANNEL ? channel_t(0) : channel_t(named);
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

}  // namespace tes
}  // namespace pg
#endif
