package object

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/iotest"
)

// memory is a Backend for one goroutine.
type memory map[Hash][]byte

func (m memory) Has(hash Hash) (bool, error) { return m[hash] != nil, nil }

func (m memory) Get(hash Hash) ([]byte, error) {
	if m[hash] == nil {
		return nil, ErrMissing
	}
	return m[hash], nil
}

func (m memory) Put(hash Hash, packed []byte) error {
	m[hash] = packed
	return nil
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func noise(size int) []byte {
	data := make([]byte, size)
	must(rand.NewChaCha8([32]byte{}).Read(data))
	return data
}

func TestContentComesBackWhateverSizeWasExpected(t *testing.T) {
	for _, size := range []int{0, 1, 513, maxChunk - 1, maxChunk, maxChunk + 1, 3 * maxChunk} {
		for _, data := range [][]byte{noise(size), make([]byte, size)} {
			for _, expected := range []int{0, size / 2, size, 4 * maxChunk} {
				store := memory{}
				hash, n, err := NewPool(store).SaveFrom(iotest.HalfReader(bytes.NewReader(data)), int64(expected))
				if err != nil || hash != Sum(data) || n != int64(size) || !bytes.Equal(must(NewPool(store).Bytes(hash)), data) {
					t.Fatalf("%d bytes, expected as %d: got %d, %v", size, expected, n, err)
				}
				marker := NewMarker(NewPool(store))
				if err := marker.Content(Entry{Kind: File, Hash: hash, Size: n}); err != nil || len(marker.Marked) != len(store) {
					t.Fatalf("%d bytes: marked %d of %d objects, %v", size, len(marker.Marked), len(store), err)
				}
			}
		}
	}
}

func TestSaveFromReturnsReadError(t *testing.T) {
	for _, size := range []int{10, 2 * maxChunk} {
		failing := iotest.TimeoutReader(bytes.NewReader(noise(size)))
		if _, _, err := NewPool(memory{}).SaveFrom(failing, int64(size)); !errors.Is(err, iotest.ErrTimeout) {
			t.Errorf("%d bytes: got %v", size, err)
		}
	}
}

func TestSaveDeduplicatesChunksAfterInsertion(t *testing.T) {
	store, data := memory{}, noise(4<<20)
	must(NewPool(store).Save(data))
	before := len(store)
	must(NewPool(store).Save(slices.Insert(data, 1<<20, 'x')))
	if added := len(store) - before; before < 40 || before > 90 || added > 3 {
		t.Errorf("4 MiB made %d objects, and one more byte %d more", before, added)
	}
}

func TestDamageIsNeverTakenForContent(t *testing.T) {
	random, text := rand.New(rand.NewPCG(1, 1)), bytes.Repeat([]byte("some text "), 200)
	for _, data := range [][]byte{[]byte("plain"), text, noise(2 * maxChunk)} {
		for _, pack := range []func([]byte) []byte{Pack, packQuickly} {
			store := memory{}
			hash := must(NewPool(store).save(data, pack))
			whole := store[hash]
			for range 100 {
				store[hash] = slices.Clone(whole)
				if at := random.IntN(len(whole)); random.IntN(2) == 0 {
					store[hash] = store[hash][:at]
				} else {
					store[hash][at] ^= 1 << random.IntN(8)
				}
				got, err := NewPool(store).Bytes(hash)
				if !errors.Is(err, ErrCorrupt) && !errors.Is(err, ErrMissing) && !bytes.Equal(got, data) {
					t.Fatalf("got %.20q and %v", got, err)
				}
			}
		}
	}
}
