#!/bin/sh
# The whole adapter for the example till: swittest poi --poi-id till -- ./pay.sh PATH/TO/till [ITS FLAGS]
set -eu
shown=$("$@" "$SWITTEST_AMOUNT" --currency "$SWITTEST_CURRENCY" --type "$SWITTEST_TYPE" --cashback "$SWITTEST_OTHER_AMOUNT")
case $shown in
    APPROVED) echo '{"outcome_status": "APPROVED"}' ;;
    DECLINED) echo '{"outcome_status": "DECLINED"}' ;;
    "NOT ACCEPTED") echo '{"outcome_status": "END_APPLICATION"}' ;;
esac
