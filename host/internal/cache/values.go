package cache

import (
	"bytes"
	"encoding/gob"
	"path/filepath"
)

// LoadValue returns the value that UpdateValue stored under key, or the zero value on a cache miss.
func LoadValue[T any](c FileCache, key any) (value T, isFound bool) {
	return decodeValue[T](c.Get(hashKey(key) + ".gob"))
}

// UpdateValue applies update to the value under key, which is the zero value on a
// cache miss. A lock serialises concurrent updates, so update must not call UpdateValue.
func UpdateValue[T any](c FileCache, key any, update func(*T)) {
	if c == "" {
		return
	}
	_ = UpdateFile(filepath.Join(string(c), hashKey(key)+".gob"), func(content []byte) ([]byte, error) { // a value that is not stored is recomputed
		value, _ := decodeValue[T](content)
		update(&value)
		var encoded bytes.Buffer
		err := gob.NewEncoder(&encoded).Encode(value)
		return encoded.Bytes(), err
	})
}

func decodeValue[T any](content []byte) (zero T, isValid bool) {
	var value T
	if gob.NewDecoder(bytes.NewReader(content)).Decode(&value) != nil {
		return zero, false
	}
	return value, true
}
