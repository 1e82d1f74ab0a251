module holds

go 1.25
