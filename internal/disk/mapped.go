package disk

// Mapped is a file's content, valid until Release, and the FileStat that the file had.
type Mapped struct {
	Data     []byte
	FileStat FileStat
	Release  func()
}

// MapFile maps the file at path. See Map for the limits.
func MapFile(path string) (Mapped, error) {
	file, fileStat, err := OpenRegular(path)
	if err != nil {
		return Mapped{}, err
	}
	defer file.Close()
	data, release, err := Map(file, fileStat.Size)
	return Mapped{data, fileStat, release}, err
}
