@PASSED@tabs_idle=
if tabs_passed "${0%/*}/../tabs"; then tabs_idle=1; fi
