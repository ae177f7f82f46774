package text

import (
	"bytes"
	"encoding/binary"
	"unicode/utf16"
)

// Decode returns the UTF-8 form of a text file as editors save it: with a byte
// order mark, or as UTF-16. Anything else is returned as it is.
func Decode(data []byte) []byte {
	if order := utf16Order(data); order != nil {
		units := make([]uint16, len(data)/2)
		for i := range units {
			units[i] = order.Uint16(data[2*i:])
		}
		data = []byte(string(utf16.Decode(units)))
	}
	return bytes.TrimPrefix(data, []byte("\ufeff"))
}

func utf16Order(data []byte) binary.ByteOrder {
	switch {
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}), widened(data, 0):
		return binary.LittleEndian
	case bytes.HasPrefix(data, []byte{0xfe, 0xff}), widened(data, 1):
		return binary.BigEndian
	}
	return nil
}

// widened reports whether data opens like ASCII in UTF-16 without a mark: at
// is the byte of each pair that holds the character.
func widened(data []byte, at int) bool {
	const sample = 8
	if len(data) < sample {
		return false
	}
	for i := 0; i < sample; i += 2 {
		if c := data[i+at]; c == 0 || c > '~' || data[i+1-at] != 0 {
			return false
		}
	}
	return true
}
