package other

import "testing"

func TestFails(t *testing.T) {}
