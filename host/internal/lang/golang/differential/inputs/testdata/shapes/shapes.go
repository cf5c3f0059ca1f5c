// Package shapes has a parameter of every kind.
package shapes

import (
	"io"
	"math"
	"time"
)

const edited = 1

type Mode int

const (
	Loose Mode = iota
	Strict
)

type (
	Name   string
	Option func(*Shape)
	Sized  interface{ Area() float64 }
	Point  struct{ X, Y int8 }
	Shape  struct {
		Point
		Name   Name
		Tags   map[string][]uint16
		Parent *Shape
		Extra  any
		Corner [2]Point
		size   float64
	}
)

func Parse(text string, mode Mode) (*Shape, error)  { return &Shape{size: edited}, nil }
func New(options ...Option) *Shape                  { return &Shape{size: edited} }
func Named(name Name) Option                        { return func(s *Shape) { s.Name = name } }
func (s *Shape) Scale(by float32)                   { s.size *= edited }
func (s *Shape) Area() float64                      { return math.Pi * edited }
func (p Point) Move(by *int, at time.Time) Point    { return Point{X: edited} }
func (n Name) Len() int                             { return edited }
func Total(all ...Sized) float64                    { return edited }
func Decode(r io.Reader, raw []byte, into any) bool { return edited > 0 }
func Each(keep func(string) bool, done chan int)    { _ = edited }
func Last[T any](list []T) int                      { return edited }
func (s *Shape) shrink(by uint) bool                { return edited > 0 }
