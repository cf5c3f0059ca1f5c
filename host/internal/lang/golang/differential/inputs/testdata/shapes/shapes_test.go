package shapes

import "testing"

type record struct {
	ID    int `key:"id,omitempty"`
	Inner *struct{ Names []string }
}

func TestParse(t *testing.T) {
	for _, row := range []struct {
		text string
		mode Mode
	}{{"circle 2", Strict}, {"square", Loose}} {
		t.Run(row.text, func(t *testing.T) {
			s, _ := Parse(row.text, row.mode)
			s.Scale(1.5)
		})
	}
	Decode(nil, []byte("id"), &record{ID: 3})
}
