"""A small help desk in English and Chinese, for the examples.

A language model wrote these texts and their judgments, so they are model-labelled. They show how
the calls work, and are too few to measure anything.
"""

ARTICLES = {
    "returns": "Returns. Send any item back within 30 days. Print the return label, pack the item "
    "in its box and hand it to the courier.",
    "refunds": "Refunds reach your card five working days after the returned item arrives.",
    "tracking": "Track a parcel with the tracking number in your shipping email.",
    "delivery": "Delivery takes two days in cities and five days elsewhere. Shipping is free for "
    "large orders. The courier calls before a parcel arrives.",
    "password": "Forgot your password? Reset it from the sign-in page with a code sent by email.",
    "account": "To close your account, sign in, open the account settings and confirm with your "
    "password. We then erase your address, email and order history.",
    "payment": "We accept payment by card, bank transfer and gift voucher.",
    "warranty": "The warranty covers repairs of broken items for two years.",
    "退货": "退货：收到商品七天内可以无理由退货，请保持包装完好，快递员会上门取件。",
    "退款": "退款会在仓库收到退货后三个工作日内原路退回。",
    "物流": "在订单页面输入快递单号，就能查询包裹的物流信息。",
    "配送": "市区订单次日送达，偏远地区需要五天。订单满九十九元免运费，快递员送货前会打电话。",
    "密码": "忘记密码时，在登录页面用手机验证码重置密码。",
    "发票": "订单完成后可以申请电子发票，发票会发送到您的邮箱。",
    "付款": "支持银行卡、扫码和货到付款三种付款方式。",
    "保修": "商品保修两年，保修期内出现故障可以免费维修。",
}

# Each question, with the article that answers it.
QUESTIONS = {
    "How do I return an item?": "returns",
    "When will the refund be on my card?": "refunds",
    "Where is my parcel?": "tracking",
    "How many days does shipping take?": "delivery",
    "I cannot sign in with my password": "password",
    "Erase my account": "account",
    "Can I pay by card?": "payment",
    "My item is broken": "warranty",
    "商品不喜欢，怎么退货？": "退货",
    "退货以后多久收到退款？": "退款",
    "我的快递到哪里了？": "物流",
    "订单几天能送到，要运费吗？": "配送",
    "登录不了，密码忘了": "密码",
    "怎么开发票？": "发票",
    "可以用银行卡吗？": "付款",
    "商品坏了能修吗？": "保修",
}

# Questions that share words with an article, but that no article answers.
OFF_TOPIC_QUESTIONS = [
    "Do you hire students to work in the summer?",
    "Which cities have your biggest stores and warehouses?",
    "Who writes the articles in your email newsletter?",
    "Is the courier company listed on the stock market?",
    "你们的仓库还招聘司机和保安吗？",
    "哪个牌子的手机拍照最好看？",
    "公司老板的家乡在哪个地区？",
]
