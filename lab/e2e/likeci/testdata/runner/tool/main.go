package main

import (
	"fmt"

	"github.com/agnivade/levenshtein"
)

func main() { fmt.Println(levenshtein.ComputeDistance("kitten", "sitting")) }
