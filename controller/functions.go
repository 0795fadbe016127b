package controller

import (
	"math"
	"strings"
	"unicode/utf8"
)

// A function is one of CEL's that rules use too seldom for it to have an opcode.
type function uint8

const (
	absInt function = iota
	signInt
	bitAnd
	bitOr
	bitXor
	bitNot
	shiftLeft
	shiftRight
	signDouble
	round
	trunc
	sqrt
	isInf
	isNaN
	isFinite

	compareText
	size
	contains
	startsWith
	endsWith
)

func functionOf(s signature) (f function, found bool) {
	f, found = map[signature]function{
		{"math.abs", IntType}:           absInt,
		{"math.sign", IntType}:          signInt,
		{"math.bitAnd", IntType}:        bitAnd,
		{"math.bitOr", IntType}:         bitOr,
		{"math.bitXor", IntType}:        bitXor,
		{"math.bitNot", IntType}:        bitNot,
		{"math.bitShiftLeft", IntType}:  shiftLeft,
		{"math.bitShiftRight", IntType}: shiftRight,
		{"math.sign", DoubleType}:       signDouble,
		{"math.round", DoubleType}:      round,
		{"math.trunc", DoubleType}:      trunc,
		{"math.sqrt", DoubleType}:       sqrt,
		{"math.isInf", DoubleType}:      isInf,
		{"math.isNaN", DoubleType}:      isNaN,
		{"math.isFinite", DoubleType}:   isFinite,
		{"size", StringType}:            size,
		{"contains", StringType}:        contains,
		{"startsWith", StringType}:      startsWith,
		{"endsWith", StringType}:        endsWith,
	}[s]

	return f, found
}

// ofNumbers returns false where CEL might report an error. A function of one argument ignores b.
func (f function) ofNumbers(a, b int64) (result int64, ok bool) {
	switch x := toDouble(a); f {
	case absInt:
		return max(a, -a), a != math.MinInt64
	case signInt:
		return bit(a > 0) - bit(a < 0), true
	case bitAnd:
		return a & b, true
	case bitOr:
		return a | b, true
	case bitXor:
		return a ^ b, true
	case bitNot:
		return ^a, true
	case shiftLeft:
		return a << uint64(b), b >= 0
	case shiftRight:
		return int64(uint64(a) >> uint64(b)), b >= 0
	case signDouble:
		return toBits(float64(bit(x > 0) - bit(x < 0))), !math.IsNaN(x)
	case round:
		return toBits(math.Round(x)), true
	case trunc:
		return toBits(math.Trunc(x)), true
	case sqrt:
		return toBits(math.Sqrt(x)), true
	case isInf:
		return bit(math.IsInf(x, 0)), true
	case isNaN:
		return bit(math.IsNaN(x)), true
	default:
		return bit(!math.IsInf(x, 0) && !math.IsNaN(x)), true
	}
}

func (f function) ofTexts(a, b string) int64 {
	switch f {
	case compareText:
		return int64(strings.Compare(a, b))
	case size:
		return int64(utf8.RuneCountInString(a))
	case contains:
		return bit(strings.Contains(a, b))
	case startsWith:
		return bit(strings.HasPrefix(a, b))
	default:
		return bit(strings.HasSuffix(a, b))
	}
}
