//! The workbook's words, in English and in simplified and traditional Chinese.

use super::Language;

const WORDS: &[(&str, [&str; 3])] = &[
    ("balances", ["Account balances", "科目余额表", "科目餘額表"]),
    ("trial", ["Trial balance", "试算平衡表", "試算表"]),
    ("summary", ["Voucher summary", "凭证汇总表", "傳票彙總表"]),
    ("exceptions", ["Exceptions", "异常事项", "異常事項"]),
    ("control", ["Control", "核对表", "核對表"]),
    ("balanced", ["Debits equal credits.", "借贷平衡。", "借貸平衡。"]),
    ("out_of_balance", ["The books do not balance", "借贷不平衡", "借貸不平衡"]),
    ("opening_out", ["The opening balances do not balance", "期初余额不平衡", "期初餘額不平衡"]),
    ("excess", ["debits less credits are", "借方减贷方为", "借方減貸方為"]),
    (
        "capped",
        ["Each test lists its first {} lines at most.", "每项测试最多列出前 {} 行。", "每項測試最多列出前 {} 筆。"],
    ),
    ("total", ["Total", "合计", "合計"]),
    ("inputs", ["Input files", "输入文件", "輸入檔案"]),
    ("report", ["This report", "本报表", "本報表"]),
    ("difference", ["Difference", "差额", "差額"]),
    ("reconciliation", ["Reconciliation", "核对", "核對"]),
    ("found", ["Found", "数量", "數量"]),
    ("not_run", ["Not run", "未执行", "未執行"]),
    ("company", ["Company", "公司", "公司"]),
    ("currency", ["Currency", "币种", "幣別"]),
    ("fiscal_year", ["Fiscal year", "会计年度", "會計年度"]),
    ("year", ["Year", "年", "年"]),
    ("month", ["Month", "月", "月"]),
    ("date", ["Date", "日期", "日期"]),
    ("account_code", ["Account", "科目代码", "科目代碼"]),
    ("account_name", ["Account name", "科目名称", "科目名稱"]),
    ("level", ["Level", "级次", "層級"]),
    ("parent_code", ["Parent", "上级科目", "上級科目"]),
    ("opening_balance", ["Opening balance", "期初余额", "期初餘額"]),
    ("debit_amount", ["Debit", "借方金额", "借方金額"]),
    ("credit_amount", ["Credit", "贷方金额", "貸方金額"]),
    ("balance", ["Net movement", "本期净额", "本期淨額"]),
    ("closing_balance", ["Closing balance", "期末余额", "期末餘額"]),
    ("type", ["Type", "凭证类型", "傳票類別"]),
    ("voucher", ["Voucher", "凭证号", "傳票號碼"]),
    ("vouchers", ["Vouchers", "凭证数", "傳票數"]),
    ("lines", ["Lines", "分录数", "分錄數"]),
    ("description", ["Description", "摘要", "摘要"]),
    ("user", ["User", "制单人", "製單人"]),
    ("test", ["Test", "测试", "測試"]),
    ("detail", ["Detail", "说明", "說明"]),
    ("source_file", ["File", "文件", "檔案"]),
    ("source_sheet", ["Sheet", "工作表", "工作表"]),
    ("source_row", ["Row", "行", "列"]),
    ("footer_debit", ["Footer debit", "表尾借方合计", "表尾借方合計"]),
    ("footer_credit", ["Footer credit", "表尾贷方合计", "表尾貸方合計"]),
    ("footer_amount", ["Footer amount", "表尾金额合计", "表尾金額合計"]),
    ("unbalanced", ["Unbalanced voucher", "凭证不平衡", "傳票不平衡"]),
    ("gap", ["Gap in numbering", "凭证断号", "傳票跳號"]),
    ("duplicate", ["Duplicate line", "重复分录", "重複分錄"]),
    ("round", ["Round amount", "整数金额", "整數金額"]),
    ("weekend", ["Weekend entry", "周末录入", "週末輸入"]),
    ("out_of_hours", ["Out of hours", "非工作时间录入", "非上班時間輸入"]),
    ("rare_user", ["Rare user", "少见制单人", "少見製單人"]),
    ("rare_account", ["Rare account", "少用科目", "少用科目"]),
    ("benford", ["First digit (Benford)", "首位数字（本福特）", "首位數字（班佛）"]),
];

/// What each test says of a line.
const DETAILS: &[(&str, [&str; 3])] = &[
    ("unbalanced", ["the voucher's debits less credits are {}", "凭证借方减贷方为 {}", "傳票借方減貸方為 {}"]),
    ("gap", ["missing before it: {}", "之前缺少 {}", "之前缺少 {}"]),
    ("duplicate", ["one of {} lines alike", "共 {} 行相同", "共 {} 筆相同"]),
    ("round", ["a multiple of {}", "{} 的整数倍", "{} 的整數倍"]),
    ("weekend", ["on {}", "{}", "{}"]),
    ("out_of_hours", ["at {}", "{}", "{}"]),
    ("rare_user", ["lines by this user: {}", "该制单人共 {} 行", "該製單人共 {} 筆"]),
    ("rare_account", ["lines on this account: {}", "该科目共 {} 行", "該科目共 {} 筆"]),
    ("benford", ["share, and Benford's, of first digit {}", "实际（理论）占比 {}", "實際（理論）占比 {}"]),
];

fn find<'a>(words: &[(&str, [&'static str; 3])], language: Language, key: &'a str) -> &'a str {
    words.iter().find(|(ours, _)| *ours == key).map_or(key, |(_, words)| words[language as usize])
}

/// A heading of the user's own stays as it is.
pub fn of(language: Language, key: &str) -> &str {
    find(WORDS, language, key)
}

pub fn detail(language: Language, test: &str) -> &str {
    find(DETAILS, language, test)
}
