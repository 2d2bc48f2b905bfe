//! Changes text by words and lines, which leaves it valid far more often than changing bytes does.

use fastrand::Rng;

const EXTREMES: &str = "0 1 -1 2 3 7 8 16 31 32 33 63 64 65 127 128 255 256 1024 65535 65536 \
    2147483647 2147483648 4294967295 4294967296 9223372036854775807 18446744073709551615";

pub fn mutate_text(data: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    let mut rng = Rng::with_seed(seed.into());
    let changed = match rng.u8(..8) {
        0 => None,
        1 | 2 => change_lines(&data[..size], &mut rng),
        _ => change_word(&data[..size], &mut rng),
    };
    match changed.filter(|text| text.len() <= max_size) {
        Some(text) => {
            data[..text.len()].copy_from_slice(&text);
            text.len()
        }
        None => libfuzzer_sys::fuzzer_mutate(data, size, max_size),
    }
}

fn change_lines(text: &[u8], rng: &mut Rng) -> Option<Vec<u8>> {
    let mut lines: Vec<_> = text.split_inclusive(|&byte| byte == b'\n').collect();
    let (a, b) = (rng.choice(0..lines.len())?, rng.choice(0..lines.len())?);
    match rng.u8(..3) {
        0 => _ = lines.remove(a),
        1 => lines.insert(a, lines[b]),
        _ => lines.swap(a, b),
    }
    Some(lines.concat())
}

/// Replaces a word with an extreme number, or with another word, best one from a similar place.
fn change_word(text: &[u8], rng: &mut Rng) -> Option<Vec<u8>> {
    let is_letter = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    let mut pieces: Vec<_> = text.chunk_by(|a, b| is_letter(a) == is_letter(b)).collect();
    let words: Vec<_> = (1..pieces.len()).filter(|&at| is_letter(&pieces[at][0])).collect();
    let at = *rng.choice(&words)?;
    let digits = pieces[at].iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
    if digits > 0 && rng.u8(..3) == 0 {
        let number = rng.choice(EXTREMES.split(' ').collect::<Vec<_>>())?;
        pieces[at] = &pieces[at][..pieces[at].len() - digits];
        pieces.insert(at + 1, number.as_bytes());
    } else {
        let is_picky = rng.u8(..4) > 0;
        let is_alike = |&other: &usize| !is_picky || pieces[other - 1] == pieces[at - 1];
        pieces[at] = pieces[rng.choice(words.into_iter().filter(is_alike).collect::<Vec<_>>())?];
    }
    Some(pieces.concat())
}
