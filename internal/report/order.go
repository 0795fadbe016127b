package report

import (
	"cmp"
	"encoding/binary"
	"math"
	"strings"
)

// Compare orders numbers by their value, and texts as [CompareNames] does.
func (c Cell) Compare(other Cell) int {
	if order := cmp.Compare(c.value, other.value); order != 0 {
		return order
	}

	return CompareNames(c.text, other.text)
}

// CompareNames takes each run of digits for a number, so that web-9 comes before web-10.
func CompareNames(a, b string) int {
	for a != "" && b != "" {
		lengthA, lengthB := leadingDigits(a), leadingDigits(b)
		if lengthA == 0 || lengthB == 0 {
			lengthA, lengthB = 1, 1
		}

		x, y := strings.TrimLeft(a[:lengthA-1], "0"), strings.TrimLeft(b[:lengthB-1], "0")
		if order := cmp.Or(cmp.Compare(len(x), len(y)), strings.Compare(x, y), cmp.Compare(a[lengthA-1], b[lengthB-1])); order != 0 {
			return order
		}

		a, b = a[lengthA:], b[lengthB:]
	}

	return cmp.Compare(len(a), len(b))
}

func leadingDigits(text string) (count int) {
	for count < len(text) && '0' <= text[count] && text[count] <= '9' {
		count++
	}

	return count
}

// A Packed is a row of plain texts and numbers in about a tenth of its memory, for one who must hold a million rows.
type Packed []byte

// Pack keeps of each cell its text, or its number with the unit and the decimal places.
func Pack(row []Cell) Packed {
	packed := make(Packed, 0, 12*len(row))

	for _, c := range row {
		if c.numeric {
			packed = binary.LittleEndian.AppendUint64(append(packed, 0, byte(c.unit), byte(c.places)), math.Float64bits(c.value))
		} else {
			packed = append(binary.AppendUvarint(packed, uint64(len(c.text))+1), c.text...)
		}
	}

	return packed
}

// Cells undoes [Pack].
func (p Packed) Cells() (row []Cell) {
	for len(p) > 0 {
		head, size := binary.Uvarint(p)
		p = p[size:]

		if head == 0 {
			value := math.Float64frombits(binary.LittleEndian.Uint64(p[2:]))
			row, p = append(row, Cell{numeric: true, unit: Unit(p[0]), places: int(p[1]), value: value}), p[2+8:]
		} else {
			row, p = append(row, Text(string(p[:head-1]))), p[head-1:]
		}
	}

	return row
}
