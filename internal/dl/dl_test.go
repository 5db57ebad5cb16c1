package dl

import (
	"strings"
	"testing"
)

func TestOnlyNewerSymbolsMayBeMissing(t *testing.T) {
	names, folders := []string{"libc.so.6"}, []string{LoaderPath}
	table, err := Load[struct {
		Present func(int32) int32 `c:"abs" since:"2"`
		Missing func()            `c:"no_such_function" since:"99"`
	}](names, folders)
	if err != nil || table.Present(-3) != 3 || table.Missing != nil {
		t.Errorf("got %+v, %v", table, err)
	}
	_, err = Load[struct {
		Missing func() `c:"no_such_function"`
	}](names, folders)
	if err == nil || !strings.Contains(err.Error(), "has no symbol no_such_function") {
		t.Errorf("got %v", err)
	}
}
